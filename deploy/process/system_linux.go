package process

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// A session of its own keeps the terminal's signals from a server.
func attributes(command Command) *syscall.SysProcAttr {
	if command.Detach {
		return &syscall.SysProcAttr{Setsid: true}
	}
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// startTime returns "" if no live process has this id.
func startTime(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return ""
	}
	// These count from the field after the command's name, which may hold any character.
	const state, threads, startTicks = 0, 17, 19
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	// A zombie keeps its ports and files until its last other thread has gone.
	if len(fields) <= startTicks || fields[state] == "Z" && fields[threads] == "1" {
		return ""
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, the ticks alone must do
	return strings.TrimSpace(string(boot)) + "/" + fields[startTicks]
}

func sockets(pid int) ([]Socket, error) {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	if err != nil {
		return nil, err
	}
	owned := map[string]bool{}
	for _, descriptor := range descriptors {
		if target, err := os.Readlink(descriptor); err == nil {
			owned[target] = true
		}
	}
	var found []Socket
	for _, name := range []string{"tcp", "tcp6"} {
		table, err := os.ReadFile("/proc/net/" + name)
		if err != nil && !os.IsNotExist(err) {
			return nil, err
		}
		for line := range strings.Lines(string(table)) {
			const local, state, inode, listening = 1, 3, 9, "0A"
			fields := strings.Fields(line)
			if len(fields) <= inode || !owned["socket:["+fields[inode]+"]"] {
				continue
			}
			address, err := parseSocketAddress(fields[local])
			if err != nil {
				return nil, err
			}
			found = append(found, Socket{Local: address, Listening: fields[state] == listening})
		}
	}
	return found, nil
}

// parseSocketAddress reads the kernel's form: 32-bit words in the machine's byte order,
// a colon and the port, all in hexadecimal.
func parseSocketAddress(text string) (netip.AddrPort, error) {
	words, portText, _ := strings.Cut(text, ":")
	var raw []byte
	for ; len(words) >= 8; words = words[8:] {
		word, err := strconv.ParseUint(words[:8], 16, 32)
		if err != nil {
			return netip.AddrPort{}, err
		}
		raw = binary.NativeEndian.AppendUint32(raw, uint32(word))
	}
	address, _ := netip.AddrFromSlice(raw)
	port, err := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(address, uint16(port)), err
}
