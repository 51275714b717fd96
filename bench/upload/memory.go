package main

import (
	"fmt"
	"os"
	"strings"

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
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
		if err != nil {
			return 0, err
		}
		var kibibytes int64
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		if _, err := fmt.Sscan(line, &kibibytes); err != nil {
			return 0, fmt.Errorf("read the peak memory of %s: %w", server.Name, err)
		}
		bytes += kibibytes << 10
	}
	return bytes, nil
}
