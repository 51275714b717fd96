//go:build !linux && !darwin

package process

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"syscall"
)

type signal int

const (
	signalTerminate signal = iota
	signalKill
	signalPause
	signalResume
)

// Supported says why this system cannot run a local cluster, or returns nil.
func Supported() error {
	return errors.New("a local cluster needs Linux or macOS; on Windows, use WSL")
}

// Lock fails on this system.
func Lock(context.Context, string) (io.Closer, error) { return nil, Supported() }

func attributes(Command) *syscall.SysProcAttr { return nil }

func startTime(int) string { return "" }

func send(int, signal) error { return Supported() }

func listeners(int) ([]netip.AddrPort, error) { return nil, Supported() }
