package chat

import (
	"hash/crc32"
	"image/color"

	"charm.land/lipgloss/v2"
)

// Only the terminal's own colours are used, so the screen suits a light theme and
// a dark one. Colour never carries a meaning alone.

func faint(text string) string { return lipgloss.NewStyle().Faint(true).Render(text) }

func bold(text string) string { return lipgloss.NewStyle().Bold(true).Render(text) }

func inverse(text string) string { return lipgloss.NewStyle().Reverse(true).Render(text) }

func tinted(tint color.Color, text string) string {
	return lipgloss.NewStyle().Foreground(tint).Render(text)
}

// userName returns a user's id, safe to print, in the colour that is always theirs.
func userName(user string) string {
	tints := [...]color.Color{lipgloss.Cyan, lipgloss.Green, lipgloss.Magenta, lipgloss.Blue, lipgloss.Yellow}
	tint := tints[crc32.ChecksumIEEE([]byte(user))%uint32(len(tints))]
	return lipgloss.NewStyle().Bold(true).Foreground(tint).Render(Sanitize(user))
}
