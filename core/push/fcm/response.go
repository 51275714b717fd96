package fcm

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// Google asks for these waits: before any retry, and after a 429.
	leastWait = 10 * time.Second
	quotaWait = time.Minute

	maxResponseBytes = 64 << 10
)

type failure struct {
	Error struct {
		Status  string `json:"status"`
		Details []struct {
			ErrorCode       string `json:"errorCode"`
			FieldViolations []struct {
				Field string `json:"field"`
			} `json:"fieldViolations"`
		} `json:"details"`
	} `json:"error"`
}

// cause returns FCM's own error code, and whether some field but the token is at fault.
func (f *failure) cause() (code string, otherField bool) {
	for _, detail := range f.Error.Details {
		code = cmp.Or(code, detail.ErrorCode)
		for _, violation := range detail.FieldViolations {
			otherField = otherField || violation.Field != "message.token"
		}
	}
	return code, otherField
}

// judge drops a token only on FCM's own code: a bare 404 may mean a wrong project.
func judge(response *http.Response) provider.Result {
	var failed failure
	if body, err := netguard.ReadBody(response, maxResponseBytes); err == nil {
		_ = protocol.Unmarshal(body, &failed) // a gateway's error is HTML, and its status is enough
	}
	code, otherField := failed.cause()
	status := response.StatusCode
	result := provider.Result{Outcome: provider.Refused, Reason: fmt.Sprintf("status %d, %.60s", status, cmp.Or(code, failed.Error.Status))}
	switch {
	case status == http.StatusOK:
		return provider.Result{}
	case code == "UNREGISTERED", code == "SENDER_ID_MISMATCH", code == "INVALID_ARGUMENT" && !otherField:
		result.Outcome = provider.Gone
	case status == http.StatusTooManyRequests:
		result.Outcome, result.Wait = provider.Retry, max(quotaWait, retry.After(response.Header))
	case status >= http.StatusInternalServerError:
		result.Outcome, result.Wait = provider.Retry, max(leastWait, retry.After(response.Header))
	}
	return result
}
