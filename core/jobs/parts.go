package jobs

import (
	"cmp"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

// Parts is one job, with at least one part.
type Parts []*Part

// precedence orders states so that a job is in the first that any part is in.
var precedence = []protocol.JobState{
	protocol.JobFailed, protocol.JobCancelled, protocol.JobRunning, protocol.JobQueued, protocol.JobDeferred, protocol.JobDone,
}

// Job returns the job as a whole. One that lacks a part has failed.
func (parts Parts) Job() protocol.Job {
	job := parts[0].Job
	job.Progress, job.Error = protocol.Progress{}, nil
	for _, part := range parts {
		if slices.Index(precedence, part.State) <= slices.Index(precedence, job.State) {
			job.State, job.Progress.Stage = part.State, part.Progress.Stage
		}
		job.Progress.Done += part.Progress.Done
		job.Progress.Total += part.Progress.Total
		if job.FinishedTS = max(job.FinishedTS, part.FinishedTS); part.Error != nil && (job.Error == nil || part.State == protocol.JobFailed) {
			if job.Error = new(*part.Error); len(part.Regions) > 1 {
				job.Error.Detail = "in region " + part.Region + ": " + part.Error.Detail
			}
		}
	}
	if len(parts) < len(parts[0].Regions) && !job.State.Active() {
		job.State, job.Error = protocol.JobFailed, cmp.Or(job.Error, protocol.Errorf(protocol.CodeUnavailable, "the job did not reach all of the regions %q", parts[0].Regions))
	}
	if job.State.Active() {
		job.FinishedTS = 0
	}
	return job
}

// Decode returns a part's request, checkpoint or result, or the zero value if it has none.
func Decode[T any](stored protocol.RawJSON) (value T, err error) {
	if len(stored) > 0 {
		err = protocol.Unmarshal(stored, &value)
	}
	return value, err
}
