package protocol

// DefaultWorkspace is the workspace of a token with no ws claim.
const DefaultWorkspace = "default"

// Role is what a token's holder may do beyond being a member.
type Role string

// The roles.
const (
	RoleMember     Role = ""
	RoleServer     Role = "server"
	RoleAdmin      Role = "admin"
	RoleCompliance Role = "compliance"
)

// ManagesChannels reports whether the role may create, read and manage any
// channel of its workspace, and post as any member.
func (r Role) ManagesChannels() bool { return r == RoleServer || r == RoleAdmin }

// Allowance multiplies a user's limits of rate and connections: a backend acts for many users.
func (r Role) Allowance() int {
	if r.ManagesChannels() {
		return 100
	}
	return 1
}

// Identity is who a valid token speaks for.
type Identity struct {
	Workspace string
	User      string
	Role      Role
}

// Bearer is whoever presents one particular token.
type Bearer struct {
	Identity
	// IssuedAt is the token's iat claim in Unix seconds, or zero if it has none.
	IssuedAt int64
}

// Validate checks the claims that make up an identity.
func (id Identity) Validate() error {
	switch id.Role {
	case RoleMember, RoleServer, RoleAdmin, RoleCompliance:
	default:
		return Errorf(CodeInvalidArgument, "role %.40q is not server, admin or compliance", id.Role)
	}
	if err := CheckID("sub", id.User); err != nil {
		return err
	}
	return CheckID("ws", id.Workspace)
}
