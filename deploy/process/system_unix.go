//go:build linux || darwin

package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

type signal = syscall.Signal

const (
	signalTerminate = syscall.SIGTERM
	signalKill      = syscall.SIGKILL
	signalPause     = syscall.SIGSTOP
	signalResume    = syscall.SIGCONT
)

// Supported says why this system cannot run a local cluster, or returns nil.
func Supported() error { return nil }

func credential(account *Account) *syscall.Credential {
	if account == nil {
		return nil
	}
	return &syscall.Credential{Uid: uint32(account.UID), Gid: uint32(account.GID)}
}

// send also reaches the children of a process that has a session of its own.
func send(pid int, s signal) error {
	if group, _ := syscall.Getpgid(pid); group == pid { // if it has gone, Kill says so
		pid = -group
	}
	return syscall.Kill(pid, s)
}

// Lock waits for an exclusive lock on a file or folder that exists. Closing the result
// releases it, and so does the end of this process.
func Lock(ctx context.Context, path string) (io.Closer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	err = Poll(ctx, func() (bool, error) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return err == nil, err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
	}
	return file, nil
}
