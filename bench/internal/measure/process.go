package measure

import (
	"fmt"
	"os"
	"strings"
)

// Memory returns a process's resident bytes. Like the function below, it needs Linux.
func Memory(pid int) (int64, error) {
	kibibytes, err := procField(pid, "status", "VmRSS:")
	return kibibytes << 10, err
}

// PeakMemory returns the most that it has had.
func PeakMemory(pid int) (int64, error) {
	kibibytes, err := procField(pid, "status", "VmHWM:")
	return kibibytes << 10, err
}

// BytesWritten returns all that it has written, to files and to sockets.
func BytesWritten(pid int) (int64, error) { return procField(pid, "io", "wchar:") }

func procField(pid int, file, name string) (value int64, _ error) {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(content), name)
	if _, err := fmt.Sscan(line, &value); err != nil {
		return 0, fmt.Errorf("read %s of process %d: %w", name, pid, err)
	}
	return value, nil
}
