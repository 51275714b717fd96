// Package limitstest tries each limit that the docs state against a real server process: at the
// limit, just past it and far past it, under caps on memory and processor time.
//
// Running the trials needs the build tag cluster, and Linux. Checking that none is missing does not.
package limitstest
