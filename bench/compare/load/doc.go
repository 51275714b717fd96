// Package load drives ten thousand WebSocket users from one goroutine, with epoll. It needs Linux.
//
// It has one core against a server's one, so a delivery must cost it far less than it costs
// the server: nothing is allocated or decoded, and every socket is read into one buffer.
package load
