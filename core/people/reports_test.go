package people

import (
	"fmt"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestOpenReportsAreBounded(t *testing.T) {
	var all []filed
	report := func(i int) (err error) {
		all, _, err = file(all, filed{Subject: protocol.ReportRequest{UserID: fmt.Sprint(i)}, At: protocol.TSOf(time.Unix(0, 0).Add(time.Duration(i) * time.Hour))})
		return err
	}
	for i := range protocol.MaxOpenReports {
		if err := report(i); err != nil {
			t.Fatalf("report %d: %v", i+1, err)
		}
	}
	if err := report(protocol.MaxOpenReports); !protocol.HasCode(err, protocol.CodeConflict) {
		t.Errorf("one more gave %v", err)
	}
}
