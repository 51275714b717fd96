package protocol

import "slices"

// TieringRun is one pass over a workspace, in each of its regions.
type TieringRun struct {
	Job
	Result TieringCounts `json:"result" doc:"What it did in the regions where it has ended."`
}

// TieringCounts is what a pass did.
type TieringCounts struct {
	ExpiredEvents int64 `json:"expired_events" doc:"Events that retention destroyed, or keeps only for a legal hold."`
	SweptChannels int64 `json:"swept_channels" doc:"The channels that they were in."`

	MovedEvents   int64 `json:"moved_events" doc:"Events that left the hot store for cold files."`
	MovedMessages int64 `json:"moved_messages" doc:"The messages and replies among them."`
	MovedChannels int64 `json:"moved_channels"`

	WrittenFiles   int64 `json:"written_files" doc:"New cold files, also those that replace others."`
	WrittenBytes   int64 `json:"written_bytes"`
	RewrittenFiles int64 `json:"rewritten_files" doc:"Files replaced or deleted because some of their rows had to go."`
	MergedFiles    int64 `json:"merged_files" doc:"Small files replaced by larger ones."`
	ReclassedFiles int64 `json:"reclassed_files" doc:"Files given a colder storage class."`

	NoStorageIn []string `json:"no_storage_in,omitempty" doc:"Regions that have no object storage, where only retention was applied."`
}

// Add adds another pass's counts.
func (c *TieringCounts) Add(other TieringCounts) {
	c.ExpiredEvents += other.ExpiredEvents
	c.SweptChannels += other.SweptChannels
	c.MovedEvents += other.MovedEvents
	c.MovedMessages += other.MovedMessages
	c.MovedChannels += other.MovedChannels
	c.WrittenFiles += other.WrittenFiles
	c.WrittenBytes += other.WrittenBytes
	c.RewrittenFiles += other.RewrittenFiles
	c.MergedFiles += other.MergedFiles
	c.ReclassedFiles += other.ReclassedFiles
	c.NoStorageIn = slices.Compact(append(c.NoStorageIn, other.NoStorageIn...))
}

// TieringRunPage is a page of a workspace's passes, newest first.
type TieringRunPage struct {
	Runs []TieringRun `json:"runs"`
	Paging
}
