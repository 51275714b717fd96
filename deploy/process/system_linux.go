package process

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A session of its own keeps the terminal's signals from a server.
func attributes(command Command) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true, Credential: credential(command.Account)}
	if !command.Detach {
		attributes.Pdeathsig = syscall.SIGKILL
	}
	return attributes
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

// SocketInodes returns the inode numbers of the sockets that the process has open.
func (id Identity) SocketInodes() []string {
	dir := fmt.Sprintf("/proc/%d/fd", id.PID)
	descriptors, _ := os.ReadDir(dir) // a process that has gone has none
	var inodes []string
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(filepath.Join(dir, descriptor.Name()))
		if inode, isSocket := strings.CutPrefix(target, "socket:"); isSocket {
			inodes = append(inodes, strings.Trim(inode, "[]"))
		}
	}
	return inodes
}

func listeners(pid int) ([]netip.AddrPort, error) {
	owned := Identity{PID: pid}.SocketInodes()
	var addresses []netip.AddrPort
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		rows, err := listeningRows(table)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if !slices.Contains(owned, row[inodeColumn]) {
				continue
			}
			address, err := parseSocketAddress(row[localColumn])
			if err != nil {
				return nil, err
			}
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

// The columns of the kernel's tables of TCP sockets.
const localColumn, stateColumn, inodeColumn = 1, 3, 9

// listeningRows reads only the head of a table, where the listeners are: on a busy machine
// the rest is long, and slow to produce.
func listeningRows(table string) (rows [][]string, err error) {
	file, err := os.Open(table)
	if os.IsNotExist(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Scan() // the headings
	for lines.Scan() {
		const listening = "0A"
		row := strings.Fields(lines.Text())
		if len(row) <= inodeColumn || row[stateColumn] != listening {
			break
		}
		rows = append(rows, row)
	}
	return rows, lines.Err()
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
