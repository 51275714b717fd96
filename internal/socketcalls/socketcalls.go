// Package socketcalls counts the system calls that edges make on WebSockets that epoll drives.
// Linux keeps no count of sendto and recvfrom, and the tests bound them for each delivery.
package socketcalls

import "sync/atomic"

// The counts are for the whole process, and only rise.
var (
	Reads  atomic.Int64
	Writes atomic.Int64
)
