package protocol

import (
	"cmp"
	"net/mail"
	"net/url"
)

// Limits on profiles, blocks and reports.
const (
	// MaxEmailBytes is the longest address that SMTP carries.
	MaxEmailBytes  = 254
	MaxAvatarBytes = 2048
	// MaxProfilesPerRequest keeps the answer under MaxPageBytes.
	MaxProfilesPerRequest = 256
	// MaxBlocked bounds the users that one user blocks.
	MaxBlocked = 2000
	// MaxReasonChars bounds a report's reason and its resolution.
	MaxReasonChars = 2000
	// MaxReportsPerHour and MaxOpenReports bound one user's reports.
	MaxReportsPerHour = 20
	MaxOpenReports    = 100
)

// Profile is what a user says of themselves. Every field is optional.
type Profile struct {
	Name     string  `json:"name,omitzero"`
	Email    string  `json:"email,omitzero" doc:"Shown only to the user, and to the server and admin roles."`
	Avatar   string  `json:"avatar,omitzero" doc:"An http or https URL, or a relative one. Dunlin never fetches it."`
	Metadata RawJSON `json:"metadata,omitzero" doc:"The app's own. Everyone in the workspace can read it."`
}

// Validate checks each field.
func (p *Profile) Validate() error {
	return cmp.Or(checkName(p.Name), checkEmail(p.Email), checkAvatar(p.Avatar), checkMetadata(p.Metadata))
}

func checkEmail(email string) error {
	if err := checkBytes("email", len(email), MaxEmailBytes); err != nil || email == "" {
		return err
	}
	if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email {
		return Errorf(CodeInvalidArgument, "email must be a bare address, such as alice@example.com")
	}
	return nil
}

// checkAvatar keeps out what a page would run, were it to use the value as a link.
func checkAvatar(avatar string) error {
	if err := checkBytes("avatar", len(avatar), MaxAvatarBytes); err != nil {
		return err
	}
	if parsed, err := url.Parse(avatar); err != nil || (parsed.Scheme != "" && parsed.Scheme != "http" && parsed.Scheme != "https") {
		return Errorf(CodeInvalidArgument, "avatar must be an http or https URL, or a relative one")
	}
	return nil
}

// User is a user with their profile. One who has none has only an id.
type User struct {
	ID string `json:"id"`
	Profile
}

// ProfileRequest replaces a profile. A [User] that was read is one as it stands.
type ProfileRequest struct {
	ID string `json:"id,omitzero" doc:"If given, it must be the id in the path."`
	Profile
}

// UsersRequest names the users on a screen.
type UsersRequest struct {
	UserIDs []string `json:"user_ids" doc:"Up to 256."`
}

// Validate checks the ids and their number.
func (r *UsersRequest) Validate() error { return checkSomeUsers(r.UserIDs, MaxProfilesPerRequest) }

func checkSomeUsers(users []string, limit int) error {
	if len(users) > limit {
		return Errorf(CodeTooLarge, "user_ids lists %d users; the limit is %d", len(users), limit)
	}
	return checkUsers("user_ids", users)
}

// UserList answers a [UsersRequest], in its order.
type UserList struct {
	Users []User `json:"users"`
}

// Privacy is what a user keeps from other members.
type Privacy struct {
	HideLastSeen     bool `json:"hide_last_seen" doc:"It hides being online too, from which last seen would follow."`
	HideReadReceipts bool `json:"hide_read_receipts"`
}

// PrivacyUpdate changes the choices that it holds.
type PrivacyUpdate struct {
	HideLastSeen     *bool `json:"hide_last_seen,omitzero"`
	HideReadReceipts *bool `json:"hide_read_receipts,omitzero"`
}

// Block says whether the caller blocks a user.
type Block struct {
	UserID  string `json:"user_id"`
	Blocked bool   `json:"blocked"`
}

// BlockPage is a page of the users whom the caller blocks, by id.
type BlockPage struct {
	Blocks []Block `json:"blocks"`
	Paging
}

// ReportRequest reports a user or a message to the workspace's admins.
type ReportRequest struct {
	UserID    string `json:"user_id,omitzero" doc:"The user. Of a message, the server fills in its author."`
	ChannelID string `json:"channel_id,omitzero" doc:"With ts, a message that the caller can see."`
	TS        TS     `json:"ts,omitzero"`
	Reason    string `json:"reason,omitzero"`
}

// Validate checks that the report is about something.
func (r *ReportRequest) Validate() error {
	subject := CheckID("user_id", r.UserID)
	if r.ChannelID != "" || r.TS != 0 {
		subject = MessageRef{ChannelID: r.ChannelID, TS: r.TS}.Validate()
	} else if r.UserID == "" {
		subject = Errorf(CodeInvalidArgument, "a report needs a user_id, or a channel_id and a ts")
	}
	return cmp.Or(subject, checkChars("reason", r.Reason, MaxReasonChars))
}

// Report is a stored report. It refers to a message, and holds none of its text.
type Report struct {
	ID         string `json:"id"`
	ReporterID string `json:"reporter_id"`
	ReportRequest
	CreatedTS  TS     `json:"created_ts"`
	ResolvedTS TS     `json:"resolved_ts,omitzero"`
	ResolvedBy string `json:"resolved_by,omitzero"`
	Resolution string `json:"resolution,omitzero"`
}

// ResolveRequest closes a report.
type ResolveRequest struct {
	Resolution string `json:"resolution,omitzero" doc:"A note for other admins."`
}

// Validate checks the note's length.
func (r *ResolveRequest) Validate() error {
	return checkChars("resolution", r.Resolution, MaxReasonChars)
}

// ReportPage is a page of reports, oldest first.
type ReportPage struct {
	Reports []Report `json:"reports"`
	Paging
}

// Standing is what admins have decided about a user.
type Standing struct {
	UserID     string `json:"user_id"`
	Disabled   bool   `json:"disabled"`
	DisabledTS TS     `json:"disabled_ts,omitzero"`
	RevokedTS  TS     `json:"revoked_ts,omitzero" doc:"Tokens issued before this, and those with no iat claim, are refused."`
	// MissingRegions is set only in the answer to a change.
	MissingRegions []string `json:"missing_regions,omitempty" doc:"Regions that did not answer. They learn of the change when they are back."`
}

// StandingPage is a page of the disabled users, by id.
type StandingPage struct {
	Users []Standing `json:"users"`
	Paging
}

// Session is one live connection.
type Session struct {
	ID       string `json:"id"`
	UserID   string `json:"user_id"`
	Role     Role   `json:"role,omitzero"`
	Device   string `json:"device,omitzero"`
	Edge     string `json:"edge"`
	OpenedTS TS     `json:"opened_ts"`
}

// SessionPage is a page of live connections, by user id.
type SessionPage struct {
	Sessions []Session `json:"sessions"`
	Paging
}
