//go:build !linux

package netfault

import "errors"

// Sender fails: only Linux says whose a socket is.
func Sender(string, Path) (string, error) {
	return "", errors.New("telling the links of a local cluster apart needs Linux")
}
