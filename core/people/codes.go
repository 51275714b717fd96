package people

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	spentCodesRecord = "spent-codes"
	// rememberCodeFor outlasts a code by enough for any difference between clocks.
	rememberCodeFor = 24 * protocol.SignInCodeLife
	// maxSpentCodes bounds the record. Forgetting a code early would let it work again.
	maxSpentCodes = 1000
)

type spentCode struct {
	ID string      `json:"id"`
	At protocol.TS `json:"at"`
	// Attempt tells a swap that only seemed to fail from somebody else's.
	Attempt string `json:"attempt"`
}

// SpendCode succeeds once for the id of each of a user's sign-in codes.
func (s *Service) SpendCode(ctx context.Context, id ID, codeID string) error {
	now := s.Chat.Now()
	mine := spentCode{codeID, protocol.TSOf(now), rand.Text()}
	_, err := change(ctx, s, id.Record(spentCodesRecord), func(spent *[]spentCode) error {
		*spent = slices.DeleteFunc(*spent, func(code spentCode) bool { return now.Sub(code.At.Time()) > rememberCodeFor })
		switch {
		case slices.Contains(*spent, mine):
		case slices.ContainsFunc(*spent, func(code spentCode) bool { return code.ID == codeID }):
			return protocol.Errorf(protocol.CodeInvalidToken, "the sign-in link has already been used")
		case len(*spent) >= maxSpentCodes:
			return protocol.Errorf(protocol.CodeConflict, "this user has used %d sign-in links within a day", maxSpentCodes)
		default:
			*spent = append(*spent, mine)
		}
		return nil
	})
	return err
}
