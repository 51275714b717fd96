package link

import (
	"fmt"

	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// Versions is a range of versions of the relay protocol, both ends included.
type Versions struct{ Lowest, Highest uint32 }

func (v Versions) String() string {
	if v.Lowest == v.Highest {
		return fmt.Sprint("version ", v.Lowest)
	}
	return fmt.Sprintf("versions %d to %d", v.Lowest, v.Highest)
}

// agree returns the highest version that both ends speak. Each has both ranges, so each comes to the
// same answer, or the same refusal, with no further message.
func (v Versions) agree(hello *wire.Hello) (uint32, error) {
	theirs := Versions{hello.LowestVersion, max(hello.LowestVersion, hello.HighestVersion)}
	if highest := min(v.Highest, theirs.Highest); highest >= max(v.Lowest, theirs.Lowest) {
		return highest, nil
	}
	older := "this node"
	if theirs.Highest < v.Lowest {
		older = "that node"
	}
	return 0, fmt.Errorf("%.80q speaks %v of the relay protocol, and this node %v: upgrade %s", hello.Name, theirs, v, older)
}
