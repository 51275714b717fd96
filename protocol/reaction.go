package protocol

import (
	"cmp"
	"strings"
)

// Reaction is everyone who reacted to a message with one emoji.
type Reaction struct {
	Emoji   string   `json:"emoji"`
	Count   uint64   `json:"count"`
	UserIDs []string `json:"user_ids" doc:"Up to 100 of them, earliest first, and always the caller if they are one."`
}

// CheckEmoji checks a reaction: any short text, so that an app can name its own.
func CheckEmoji(emoji string) error {
	if strings.TrimSpace(emoji) == "" {
		return Errorf(CodeInvalidArgument, "emoji is required")
	}
	return cmp.Or(checkBytes("emoji", len(emoji), MaxEmojiBytes), checkPrintable("emoji", emoji))
}
