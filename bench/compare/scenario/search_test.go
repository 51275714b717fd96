//go:build linux

package scenario

import "testing"

func TestSearchBracketsTheLimitInFewTrials(t *testing.T) {
	const guess = 10_000
	for _, tt := range []struct{ limit, mostTrials int }{{10_500, 3}, {9_000, 3}, {16_000, 5}, {40_000, 8}, {11, 15}} {
		trials := 0
		held, failed, err := search(guess, func(rate int) (bool, error) {
			trials++
			return rate <= tt.limit, nil
		})
		if err != nil || held > tt.limit || failed <= tt.limit || failed > held+held/10+1 || trials > tt.mostTrials {
			t.Errorf("for a limit of %d, got %d to %d in %d trials, and %v", tt.limit, held, failed, trials, err)
		}
	}
	if _, _, err := search(guess, func(int) (bool, error) { return false, nil }); err == nil {
		t.Error("a server that holds nothing got a rate")
	}
}
