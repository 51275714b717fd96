package main

import (
	"math"
	"runtime"
	"slices"
	"strings"
)

const heapSampleBytes = 32 << 10

// directoryHeap returns the live bytes that cores allocated for the edges' tables of sessions. The
// whole heap would not do: it holds the store and the edges too.
func directoryHeap() (bytes float64) {
	// The profile is up to two collections old.
	runtime.GC()
	runtime.GC()
	var records []runtime.MemProfileRecord
	count, complete := runtime.MemProfile(nil, false)
	for !complete {
		records = make([]runtime.MemProfileRecord, 2*count)
		count, complete = runtime.MemProfile(records, false)
	}
	for _, record := range records[:count] {
		if slices.ContainsFunc(record.Stack(), inEdges) {
			size := float64(record.InUseBytes()) / float64(record.InUseObjects())
			bytes += float64(record.InUseBytes()) / (1 - math.Exp(-size/heapSampleBytes)) // the chance that it was sampled
		}
	}
	return bytes
}

func inEdges(pc uintptr) bool {
	name := runtime.FuncForPC(pc).Name()
	return strings.Contains(name, "/core/edges.(*edgeLink).") || strings.Contains(name, "/core/edges.(*table).")
}
