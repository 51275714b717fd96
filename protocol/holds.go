package protocol

// Scope is some of a workspace's events: all in its channels, and all that its users sent,
// or received while they were members, between its dates. An edit, deletion or reaction
// is also in it if its message was sent between them.
type Scope struct {
	All      bool     `json:"all,omitzero" doc:"Every channel of the workspace."`
	Users    []string `json:"users,omitempty"`
	Channels []string `json:"channels,omitempty"`
	From     TS       `json:"from,omitzero" doc:"The first moment covered. Absent: from the start."`
	To       TS       `json:"to,omitzero" doc:"The last moment covered. Absent: what is yet to be said, too."`
}

// MaxScopeItems bounds the users of a scope, and its channels.
const MaxScopeItems = 1000

// Validate checks a scope. One that names nothing is refused: the whole workspace is All.
func (s *Scope) Validate() error {
	switch named := len(s.Users)+len(s.Channels) > 0; {
	case s.All && named:
		return Errorf(CodeInvalidArgument, "all covers every user and channel: give it, or users and channels, not both")
	case !s.All && !named:
		return Errorf(CodeInvalidArgument, "give users, channels, or all for the whole workspace")
	case len(s.Users) > MaxScopeItems || len(s.Channels) > MaxScopeItems:
		return Errorf(CodeTooLarge, "%d users and %d channels are named; the limit is %d of each", len(s.Users), len(s.Channels), MaxScopeItems)
	case s.To != 0 && s.From > s.To:
		return Errorf(CodeInvalidArgument, "from is later than to")
	}
	for _, id := range s.Channels {
		if err := CheckChannelID("each of channels", id); err != nil {
			return err
		}
	}
	return checkUsers("users", s.Users)
}

// Hold is a legal hold: nothing in its scope is destroyed until it is released.
type Hold struct {
	Matter string `json:"matter"`
	Scope
	CreatedBy  string `json:"created_by"`
	CreatedTS  TS     `json:"created_ts"`
	AmendedTS  TS     `json:"amended_ts,omitzero"`
	ReleasedBy string `json:"released_by,omitzero"`
	ReleasedTS TS     `json:"released_ts,omitzero"`
}

// HoldRequest places a legal hold.
type HoldRequest struct {
	Matter string `json:"matter" doc:"Its name, which no other hold in force may have."`
	Scope
}

// HoldAmendment changes a hold's scope. What is absent stays as it was.
type HoldAmendment struct {
	All            *bool    `json:"all,omitzero" doc:"True replaces the users and channels with the whole workspace. False needs some to be added."`
	AddUsers       []string `json:"add_users,omitempty"`
	RemoveUsers    []string `json:"remove_users,omitempty"`
	AddChannels    []string `json:"add_channels,omitempty"`
	RemoveChannels []string `json:"remove_channels,omitempty"`
	From           *TS      `json:"from,omitzero" doc:"\"0\" is from the start."`
	To             *TS      `json:"to,omitzero" doc:"\"0\" is without end."`
}

// HoldPage is a page of holds, by matter and then latest first.
type HoldPage struct {
	Holds []Hold `json:"holds"`
	Paging
}
