package protocol

// JobState is how far a job has got.
type JobState string

// The states of a job.
const (
	JobQueued  JobState = "queued"
	JobRunning JobState = "running"
	// JobDeferred has done all that it may for now, and runs again when more is allowed.
	JobDeferred  JobState = "deferred"
	JobDone      JobState = "done"
	JobFailed    JobState = "failed"
	JobCancelled JobState = "cancelled"
)

// Active reports whether a job is waiting for a worker, or has one.
func (s JobState) Active() bool { return s == JobQueued || s == JobRunning }

// Job is long work that the servers carry on with through restarts.
type Job struct {
	ID         string   `json:"id"`
	State      JobState `json:"state" enum:"queued,running,deferred,done,failed,cancelled"`
	CreatedBy  string   `json:"created_by"`
	CreatedTS  TS       `json:"created_ts"`
	FinishedTS TS       `json:"finished_ts,omitzero"`
	Progress   Progress `json:"progress"`
	Error      *Error   `json:"error,omitzero" doc:"Why it failed, or while it is active why it is being tried again."`
}

// Progress is how much of a job's present stage is done.
type Progress struct {
	Stage string `json:"stage,omitzero"`
	Done  int64  `json:"done"`
	Total int64  `json:"total" doc:"An estimate, or zero while it is not known."`
}
