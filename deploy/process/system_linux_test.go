package process

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const parentDirVariable = "PROCESS_TEST_PARENT_DIR"

// The test runs itself as the parent, which starts a tied child and waits to be killed.
func TestATiedProcessDiesWithItsKilledParent(t *testing.T) {
	if dir := os.Getenv(parentDirVariable); dir != "" {
		check(t, New(Command{Name: "child", Path: "tail", Args: []string{"-f", "/dev/null"}, Dir: dir}).Start())
		fmt.Println("started")
		<-bounded(t).Done()
		return
	}
	dir := t.TempDir()
	parent := New(Command{Name: "parent", Path: os.Args[0], Args: []string{"-test.run=^" + t.Name() + "$"}, Env: []string{parentDirVariable + "=" + dir}, Dir: t.TempDir()})
	check(t, parent.Start())
	check(t, parent.AwaitOutput(bounded(t), "started"))
	children, err := Running(dir)
	if err != nil || len(children) != 1 {
		t.Fatalf("found %v, %v; want the child", children, err)
	}
	check(t, parent.Kill())
	check(t, children[0].awaitExit(bounded(t)))
}

func TestAListenerIsSeen(t *testing.T) {
	listener, err := net.Listen("tcp", Address(Loopback, 0))
	check(t, err)
	defer listener.Close()
	self := Identity{PID: os.Getpid()}
	sockets, err := listeners(self.PID)
	check(t, err)
	if want := netip.MustParseAddrPort(listener.Addr().String()); !slices.Contains(sockets, want) {
		t.Errorf("got %v, want %v among them", sockets, want)
	}
	check(t, self.CheckLoopback())
}

func TestOnlyListenersBeyondLoopbackAreExposed(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.3": false, "::1": false, "::ffff:127.0.0.1": false, "0.0.0.0": true, "::": true, "192.0.2.1": true,
	} {
		words := ""
		for word := range slices.Chunk(netip.MustParseAddr(address).AsSlice(), 4) {
			words += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(word))
		}
		local, err := parseSocketAddress(words + ":2352")
		check(t, err)
		if got := exposed(local); got != want || local.Port() != 9042 {
			t.Errorf("%s was read as %v, and exposed is %v", address, local, got)
		}
	}
}

func TestAKillByRecordTakesChildrenAndLeftovers(t *testing.T) {
	dir := t.TempDir()
	leftover := filepath.Join(t.TempDir(), "socket")
	server := New(Command{
		Name: "server", Path: "sh", Args: []string{"-c", `touch "$0"; tail -f /dev/null & echo $! ready; wait`, leftover},
		Dir: dir, Leftovers: []string{leftover},
	})
	check(t, server.Start())
	defer func() { check(t, server.Kill()) }()
	check(t, server.AwaitOutput(bounded(t), "ready"))
	var child int
	_, err := fmt.Sscan(server.Output(), &child)
	check(t, err)
	running, err := Running(dir)
	check(t, err)
	check(t, running[0].Kill())
	check(t, Poll(bounded(t), func() (bool, error) { return startTime(child) == "", nil }))
	if _, err := os.Stat(leftover); err == nil {
		t.Error("the leftover is still there")
	}
}
