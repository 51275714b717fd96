package process

import (
	"fmt"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS cannot kill a child when its parent dies, so a tied one stays in the parent's
// process group, where at least an interrupt from the terminal reaches it.
func attributes(command Command) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: command.Detach, Credential: credential(command.Account)}
}

// startTime returns "" if no live process has this id.
func startTime(pid int) string {
	const zombie = 5
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return ""
	}
	return fmt.Sprintf("%d.%06d", info.Proc.P_starttime.Sec, info.Proc.P_starttime.Usec)
}

func listeners(int) ([]netip.AddrPort, error) { return nil, nil }
