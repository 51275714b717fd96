package protocol

import "slices"

// ErasureRequest asks for a user to be erased.
type ErasureRequest struct {
	UserID  string `json:"user_id"`
	DryRun  bool   `json:"dry_run,omitzero" doc:"Only count."`
	Confirm bool   `json:"confirm,omitzero" doc:"Needed unless it is a dry run."`
}

// Erasure is the job that removes what a user had said and stored by its created_ts.
type Erasure struct {
	Job
	UserID string `json:"user_id"`
	DryRun bool   `json:"dry_run,omitzero"`
	ErasureReport
}

// ErasureReport is what an erasure has done, or in a dry run would do.
type ErasureReport struct {
	Destroyed ErasureCounts `json:"destroyed"`
	Kept      []KeptData    `json:"kept,omitempty" doc:"What is hidden from members, and is destroyed once nothing keeps it."`
	// DeletedExports and AwaitedExports had a copy of something that was destroyed.
	DeletedExports []string `json:"deleted_exports,omitempty" doc:"The ids of the stored exports that were deleted, since they had something that was destroyed."`
	AwaitedExports []string `json:"awaited_exports,omitempty" doc:"The ids of such exports that were under way. Each is deleted a day after it ends."`
}

// ErasureCounts counts some of a user's data.
type ErasureCounts struct {
	Messages  int64 `json:"messages" doc:"With replies."`
	Edits     int64 `json:"edits"`
	Reactions int64 `json:"reactions" doc:"Each adding or removing of one."`
	Files     int64 `json:"files" doc:"With uploads that were never sent."`
	Records   int64 `json:"records" doc:"The profile, devices, registrations for push, blocks and reports."`
}

// Add adds another's counts.
func (c *ErasureCounts) Add(other ErasureCounts) {
	c.Messages += other.Messages
	c.Edits += other.Edits
	c.Reactions += other.Reactions
	c.Files += other.Files
	c.Records += other.Records
}

// KeptReason is why an erasure has left something.
type KeptReason string

// The reasons.
const (
	KeptByHold      KeptReason = "legal_hold"
	KeptByRetention KeptReason = "keep_at_least"
)

// KeptData is what an erasure has left for one reason.
type KeptData struct {
	Reason  KeptReason `json:"reason" enum:"legal_hold,keep_at_least"`
	Matter  string     `json:"matter,omitzero" doc:"The hold's. What several cover is counted under the oldest."`
	UntilTS TS         `json:"until_ts,omitzero" doc:"When keep_at_least lets the last of it go."`
	ErasureCounts
}

// Keep adds to what is kept for a reason.
func (r *ErasureReport) Keep(more KeptData) {
	for i := range r.Kept {
		if kept := &r.Kept[i]; kept.Reason == more.Reason && kept.Matter == more.Matter {
			kept.Add(more.ErasureCounts)
			kept.UntilTS = max(kept.UntilTS, more.UntilTS)
			return
		}
	}
	r.Kept = append(r.Kept, more)
}

// Merge adds another report.
func (r *ErasureReport) Merge(other ErasureReport) {
	r.Destroyed.Add(other.Destroyed)
	for _, kept := range other.Kept {
		r.Keep(kept)
	}
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	r.DeletedExports, r.AwaitedExports = union(r.DeletedExports, other.DeletedExports), union(r.AwaitedExports, other.AwaitedExports)
}

// ErasurePage is a page of erasures, newest first.
type ErasurePage struct {
	Erasures []Erasure `json:"erasures"`
	Paging
}
