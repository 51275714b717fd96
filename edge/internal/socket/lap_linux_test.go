package socket

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestLapEndsOnceAllThatWasReadyHasHadATurn(t *testing.T) {
	const ready, perTurn = 20, 4
	epoll, err := unix.EpollCreate1(0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(epoll)
	l, err := newLap(epoll)
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	for range ready {
		fd, err := unix.Eventfd(1, 0)
		if err == nil {
			defer unix.Close(fd)
			err = unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	served, laps, events := map[int32]bool{}, 0, make([]unix.EpollEvent, perTurn)
	for range ready {
		if n, err := unix.EpollWait(epoll, events, 0); n != perTurn {
			t.Fatalf("a turn of %d: %v", n, err)
		}
		l.startRound(true)
		for _, event := range events {
			if !l.endsAt(event.Fd) {
				served[event.Fd] = true
				continue
			}
			if laps++; len(served) != ready {
				t.Fatalf("lap %d ended after %d of %d", laps, len(served), ready)
			}
			clear(served)
		}
	}
	if laps < 2 {
		t.Errorf("%d laps ended", laps)
	}
}
