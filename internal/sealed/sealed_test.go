package sealed

import (
	"slices"
	"testing"
)

// A backup's manifest and a ledger's entries are sealed.
func FuzzDamage(f *testing.F) {
	f.Add("held", uint(3), byte(1))
	f.Add("\u2028", uint(100), byte(0x20))
	f.Fuzz(func(t *testing.T, text string, at uint, flip byte) {
		document, err := Encode(1, text)
		if err != nil {
			return // it is not UTF-8
		}
		damaged := slices.Clone(document)
		damaged[at%uint(len(damaged))] ^= flip
		var whole, got string
		if err := Decode(1, document, &whole); err != nil || whole != text {
			t.Fatalf("%q came back as %q, %v", text, whole, err)
		}
		if Decode(1, damaged, &got) == nil && got != text {
			t.Errorf("%s passed as %q", damaged, got)
		}
	})
}
