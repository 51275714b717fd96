package protocol

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// CheckID checks a user id, workspace id or device name, found in the named
// field. A valid one holds no control character, so storage keys can be joined
// with NUL.
func CheckID(field, id string) error {
	switch {
	case id == "":
		return Errorf(CodeInvalidArgument, "%s is required and may not be empty", field)
	case len(id) > MaxIDBytes:
		return Errorf(CodeInvalidArgument, "%s is %d bytes long; the limit is %d", field, len(id), MaxIDBytes)
	}
	return checkPrintable(field, id)
}

// CheckChannelID checks a channel's id, found in the named field.
func CheckChannelID(field, id string) error {
	if id == "" {
		return Errorf(CodeInvalidArgument, "%s is required", field)
	}
	if len(id) > MaxChannelIDBytes || strings.ContainsFunc(id, notInChannelID) {
		return Errorf(CodeInvalidArgument, "%s %.80q must be 1 to %d letters, digits, - and _", field, id, MaxChannelIDBytes)
	}
	return nil
}

func notInChannelID(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

func checkPrintable(field, s string) error {
	if !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
		return Errorf(CodeInvalidArgument, "%s must be UTF-8 with no control characters", field)
	}
	return nil
}

func checkChars(field, s string, limit int) error {
	if len(s) <= limit {
		return nil
	}
	if n := utf8.RuneCountInString(s); n > limit {
		return Errorf(CodeTooLarge, "%s has %d characters; the limit is %d", field, n, limit)
	}
	return nil
}

func checkBytes(field string, n, limit int) error {
	if n > limit {
		return Errorf(CodeTooLarge, "%s is %d bytes long; the limit is %d", field, n, limit)
	}
	return nil
}

func checkName(name string) error {
	if err := checkChars("name", name, MaxNameChars); err != nil {
		return err
	}
	return checkPrintable("name", name)
}

func checkMetadata(metadata RawJSON) error {
	if len(metadata) > 0 && metadata.Kind() != '{' && metadata.Kind() != 'n' {
		return Errorf(CodeInvalidArgument, "metadata must be a JSON object")
	}
	return checkBytes("metadata", len(metadata), MaxMetadataBytes)
}

func checkUsers(field string, users []string) error {
	if len(users) > MaxUsersPerRequest {
		return Errorf(CodeTooLarge, "%s lists %d users; the limit is %d a request", field, len(users), MaxUsersPerRequest)
	}
	item := "each of " + field
	for _, user := range users {
		if err := CheckID(item, user); err != nil {
			return err
		}
	}
	return nil
}
