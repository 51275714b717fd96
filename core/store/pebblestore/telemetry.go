package pebblestore

import "github.com/dunlin-im/dunlin/internal/telemetry"

// Measure adds the store's disk to a node's metrics, if the system says how full it is.
func (s *Store) Measure(n *telemetry.Node) {
	n.Gauges("disk_free_bytes", "Room left on the disk of the data folder.", nil, func(emit telemetry.Emit) {
		if usage, err := s.disk.GetDiskUsage(s.disk.dir); err == nil {
			emit(float64(usage.AvailBytes))
		}
	})
	n.Gauges("disk_size_bytes", "The size of that disk.", nil, func(emit telemetry.Emit) {
		if usage, err := s.disk.GetDiskUsage(s.disk.dir); err == nil {
			emit(float64(usage.TotalBytes))
		}
	})
}
