// Package hook is what a rigged build adds to Dunlin: a wall clock that another process
// can set, and the switch for a planted fault. No release build has it.
package hook

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	// PlantVariable names the variable that turns one planted fault on.
	PlantVariable = "CHAOS_PLANT"
	// ClockSuffix follows the path of a node's credentials to name the file that holds the
	// error of its clock, such as "-5s".
	ClockSuffix = ".clock"

	clockPoll = 100 * time.Millisecond
)

// Plant is the fault that is turned on, if any.
var Plant = os.Getenv(PlantVariable)

var clockError = sync.OnceValue(func() *atomic.Int64 {
	var offset atomic.Int64
	i := slices.Index(os.Args, "--credentials")
	if i < 0 {
		return &offset
	}
	read := func() {
		text, _ := os.ReadFile(os.Args[i+1] + ClockSuffix) // there is none until the first step
		if d, err := time.ParseDuration(string(text)); err == nil {
			offset.Store(int64(d))
		}
	}
	read()
	go func() {
		for range time.Tick(clockPoll) {
			read()
		}
	}()
	return &offset
})

// Now stands in for [time.Now].
func Now() time.Time { return stepped(time.Now(), time.Duration(clockError().Load())) }

// Since stands in for [time.Since].
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// Until stands in for [time.Until].
func Until(t time.Time) time.Duration { return t.Sub(Now()) }

// stepped moves the wall reading alone, as a step of the system's clock does. Add moves
// the monotonic reading too, and no method sets that.
func stepped(now time.Time, by time.Duration) time.Time {
	type readings struct {
		_         uint64
		monotonic int64
	}
	moved := now.Add(by)
	(*readings)(unsafe.Pointer(&moved)).monotonic = (*readings)(unsafe.Pointer(&now)).monotonic
	return moved
}
