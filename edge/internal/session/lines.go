package session

import "bytes"

// lineSplitter cuts a byte stream into lines. It copies only a line that arrives
// in pieces, and holds memory only until that line is whole.
type lineSplitter struct{ unfinished []byte }

// next consumes p up to its first newline and returns the line that this ends,
// without "\n" or "\r\n". The line is empty if it is blank or not yet whole. If it
// is longer than limit, next keeps none of it and reports that it does not fit.
func (l *lineSplitter) next(p []byte, limit int) (line, rest []byte, fits bool) {
	line, rest, whole := bytes.Cut(p, []byte{'\n'})
	if len(l.unfinished)+len(line) > limit {
		l.unfinished = nil
		return nil, nil, false
	}
	if !whole {
		l.unfinished = append(l.unfinished, line...)
		return nil, nil, true
	}
	if l.unfinished != nil {
		line, l.unfinished = append(l.unfinished, line...), nil
	}
	if len(bytes.TrimLeft(line, " \t\r")) == 0 {
		return nil, rest, true
	}
	return bytes.TrimSuffix(line, []byte{'\r'}), rest, true
}
