package main

import (
	"fmt"
	"os"

	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
)

// resetPeaks makes the kernel's record of each server's highest resident memory its
// present one, and returns their sum. No sampling can then miss a spike.
func resetPeaks(servers []*target.Node) (int64, error) {
	for _, server := range servers {
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", server.PID()), []byte("5"), 0); err != nil {
			return 0, err
		}
	}
	return sumOfPeaks(servers)
}

func sumOfPeaks(servers []*target.Node) (bytes int64, _ error) {
	for _, server := range servers {
		peak, err := measure.PeakMemory(server.PID())
		if err != nil {
			return 0, err
		}
		bytes += peak
	}
	return bytes, nil
}
