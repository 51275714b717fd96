//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// divideCores moves this process to the last core that it may use, and returns the first ones
// for the server. If the server is to have them all, the two share that core.
func divideCores(forServer int) ([]int, error) {
	var allowed, own unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, err
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	if needed := max(forServer, 2); len(cores) < needed {
		return nil, fmt.Errorf("this needs %d cores, and has %d", needed, len(cores))
	}
	runtime.GOMAXPROCS(1)
	own.Set(cores[len(cores)-1])
	threads, err := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, parseErr := strconv.Atoi(thread.Name())
		err = errors.Join(err, parseErr, unix.SchedSetaffinity(id, &own))
	}
	return cores[:forServer], err
}
