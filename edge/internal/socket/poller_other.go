//go:build !linux

package socket

import (
	"errors"
	"time"
)

// Poller exists only on Linux. Elsewhere each socket keeps a goroutine.
type Poller struct{}

// NewPoller returns nil, which [TakeOver] accepts.
func NewPoller(func(time.Duration)) (*Poller, error) { return nil, nil }

// Close does nothing.
func (*Poller) Close() {}

// Nudge does nothing.
func (*Poller) Nudge() {}

func (*Poller) add(*Socket) error { return errors.ErrUnsupported }

func readNow(int, []byte) (int, error) { return 0, errors.ErrUnsupported }

func writeNow(int, []byte) (int, error) { return 0, errors.ErrUnsupported }

func duplicate(int) (int, error) { return 0, errors.ErrUnsupported }
func closeRead(int) error        { return errors.ErrUnsupported }
func closeWrite(int) error       { return errors.ErrUnsupported }
func closeDescriptor(int) error  { return errors.ErrUnsupported }
