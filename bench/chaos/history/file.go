package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// Recorder appends calls to a file, one JSON object a line. It is safe for concurrent use.
type Recorder struct {
	started time.Time
	file    *os.File

	mu  sync.Mutex // guards the fields below
	out *bufio.Writer
	err error
}

// NewRecorder starts a record, and its clock.
func NewRecorder(path string) (*Recorder, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return &Recorder{started: time.Now(), file: file, out: bufio.NewWriter(file)}, nil
}

// Now reads the record's clock.
func (r *Recorder) Now() time.Duration { return time.Since(r.started) }

// Add records a call that has just ended.
func (r *Recorder) Add(call *Call) {
	call.Ended = r.Now()
	r.Write(call)
}

// Write records a call as it is. Close reports any failure.
func (r *Recorder) Write(call *Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = json.NewEncoder(r.out).Encode(call)
	}
}

// Close follows the last Add.
func (r *Recorder) Close() error { return errors.Join(r.err, r.out.Flush(), r.file.Close()) }

// Read returns the calls in a record.
func Read(path string) ([]*Call, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var calls []*Call
	for in := json.NewDecoder(file); in.More(); {
		call := new(Call)
		if err := in.Decode(call); err != nil {
			return nil, fmt.Errorf("read call %d of %s: %w", len(calls)+1, path, err)
		}
		calls = append(calls, call)
	}
	return calls, nil
}
