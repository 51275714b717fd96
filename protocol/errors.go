package protocol

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Code names the cause of an error. Codes are stable; programs switch on them.
type Code string

// The error codes. [Codes] says what each means.
const (
	CodeMalformed       Code = "malformed"
	CodeUnknownFrame    Code = "unknown_frame"
	CodeInvalidArgument Code = "invalid_argument"
	CodeTooLarge        Code = "too_large"
	CodeInvalidToken    Code = "invalid_token"
	CodeTokenExpired    Code = "token_expired"
	CodeTokenRevoked    Code = "token_revoked"
	CodeUserDisabled    Code = "user_disabled"
	CodeSessionEnded    Code = "session_ended"
	CodeHelloRequired   Code = "hello_required"
	CodeForbidden       Code = "forbidden"
	CodeNotAMember      Code = "not_a_member"
	CodeNotFound        Code = "not_found"
	CodeWrongMethod     Code = "wrong_method"
	CodeConflict        Code = "conflict"
	CodeGroupFull       Code = "group_full"
	CodeArchived        Code = "archived"
	CodeBlocked         Code = "blocked"
	CodeRefused         Code = "refused"
	CodeOutOfOrder      Code = "out_of_order"
	CodeRateLimited     Code = "rate_limited"
	CodeOverloaded      Code = "overloaded"
	CodeUnavailable     Code = "unavailable"
	CodeColdUnavailable Code = "cold_unavailable"
	CodeColdDamaged     Code = "cold_damaged"
	CodeSearchOff       Code = "search_off"
	CodeStorageFull     Code = "storage_full"
	CodeTimeout         Code = "timeout"
	CodeSlowReader      Code = "slow_reader"
	CodeShuttingDown    Code = "shutting_down"
	CodeInternal        Code = "internal"
)

// CloseCode is the status with which a server closes a connection.
type CloseCode int

// Reconnect reports whether a client should come back after this close.
// Codes from 4500 up mean that the same connection would fail the same way.
func (c CloseCode) Reconnect() bool { return c < 4500 }

// CodeInfo is one row of the table of errors.
type CodeInfo struct {
	Code Code
	// Status is the HTTP status of a REST response with this code.
	Status int
	// RetryAfter is the usual wait before a retry, or zero if a retry cannot help.
	RetryAfter time.Duration
	// Close is the status used when this error ends a connection; zero if it never does.
	Close   CloseCode
	Meaning string
}

var codeTable = [...]CodeInfo{
	{CodeMalformed, http.StatusBadRequest, 0, 4500, "The input is not JSON, not UTF-8 or nested too deeply, or a field is unknown or has the wrong type."},
	{CodeUnknownFrame, http.StatusBadRequest, 0, 0, "The frame's type is missing or unknown."},
	{CodeInvalidArgument, http.StatusBadRequest, 0, 4501, "A field or parameter has a value that is not allowed."},
	{CodeTooLarge, http.StatusRequestEntityTooLarge, 0, 4502, "The input is past a limit of size."},
	{CodeInvalidToken, http.StatusUnauthorized, 0, 4503, "The token is missing, unsigned or wrongly signed, or its claims are not valid."},
	{CodeTokenExpired, http.StatusUnauthorized, 0, 4000, "The token has expired. Come back with a new one."},
	{CodeTokenRevoked, http.StatusUnauthorized, 0, 4007, "The user's tokens were revoked, and this one is not known to be later. Come back with a new one."},
	{CodeUserDisabled, http.StatusForbidden, 0, 4505, "An admin has disabled the user."},
	{CodeSessionEnded, http.StatusForbidden, 0, 4506, "An admin has ended this connection."},
	{CodeHelloRequired, http.StatusBadRequest, 0, 4504, "The first frame was not hello."},
	{CodeForbidden, http.StatusForbidden, 0, 0, "The caller's role, or the workspace's settings, do not allow this."},
	{CodeNotAMember, http.StatusNotFound, 0, 0, "The channel does not exist or the caller may not see it. The status is 403 if the caller may read it but must be a member for this."},
	{CodeNotFound, http.StatusNotFound, 0, 0, "There is no such route, or no such message or other thing that the caller may see."},
	{CodeWrongMethod, http.StatusMethodNotAllowed, 0, 0, "The route does not take this method."},
	{CodeConflict, http.StatusConflict, 0, 0, "The request contradicts what exists: an id that belongs to a different channel, a region that is in use, or a list that is full."},
	{CodeGroupFull, http.StatusConflict, 0, 0, "The group would have too many members."},
	{CodeArchived, http.StatusConflict, 0, 0, "The channel is archived."},
	{CodeBlocked, http.StatusForbidden, 0, 0, "One of a DM's two users blocks the other."},
	{CodeRefused, http.StatusForbidden, 0, 0, "The workspace's before-send hook refused the message. The detail is its reason."},
	{CodeOutOfOrder, http.StatusConflict, 100 * time.Millisecond, 0, "The message that after_key names is not stored: send that one first. Or an edit was overtaken by another while the before-send hook had it."},
	{CodeRateLimited, http.StatusTooManyRequests, time.Second, 4008, "The user, their workspace or their address is over a rate limit."},
	{CodeOverloaded, http.StatusServiceUnavailable, 500 * time.Millisecond, 4001, "The server has more work waiting than it can hold."},
	{CodeUnavailable, http.StatusServiceUnavailable, time.Second, 4002, "Something that the server needs did not answer. A write may still take effect, so retry it with the same idempotency key."},
	{CodeColdUnavailable, http.StatusServiceUnavailable, 2 * time.Second, 0, "Old history is needed, and the object storage that holds it did not answer. The detail names the object."},
	{CodeColdDamaged, http.StatusInternalServerError, 0, 0, "An object that holds old history is missing or corrupt. The detail names it."},
	{CodeSearchOff, http.StatusNotImplemented, 0, 0, "This deployment keeps no search index."},
	{CodeStorageFull, http.StatusInsufficientStorage, 5 * time.Second, 0, "The server's disk is full."},
	{CodeTimeout, http.StatusRequestTimeout, time.Second, 4003, "The client was silent for too long."},
	{CodeSlowReader, http.StatusServiceUnavailable, time.Second, 4004, "The client fell too far behind. Reconnect and sync."},
	{CodeShuttingDown, http.StatusServiceUnavailable, time.Second, 4005, "The server is stopping."},
	{CodeInternal, http.StatusInternalServerError, time.Second, 4006, "The server failed. Its log has the cause."},
}

// Codes returns the table of errors.
func Codes() []CodeInfo {
	table := codeTable
	return table[:]
}

// Info returns the code's row of the table. A code from a newer server has an
// empty row.
func (c Code) Info() CodeInfo {
	for i := range codeTable {
		if codeTable[i].Code == c {
			return codeTable[i]
		}
	}
	return CodeInfo{Code: c}
}

// Error is a refusal: the body of a failed REST call, and of an error frame.
type Error struct {
	Code         Code   `json:"code" doc:"A stable name for the cause."`
	Detail       string `json:"detail" doc:"The cause, for people."`
	Status       int    `json:"status,omitzero" doc:"The HTTP status."`
	RetryAfterMS int64  `json:"retry_after_ms,omitzero" doc:"Present where a retry can help: how long to wait first."`
}

// ProblemContentType is the media type of an [Error] over REST.
const ProblemContentType = "application/problem+json"

// Errorf returns an error with the code's usual status and retry delay.
func Errorf(code Code, format string, args ...any) *Error {
	info := code.Info()
	return &Error{
		Code:         code,
		Detail:       fmt.Sprintf(format, args...),
		Status:       info.Status,
		RetryAfterMS: info.RetryAfter.Milliseconds(),
	}
}

// AsError returns the *Error in err's chain. Any other error becomes
// [CodeInternal], without its text, which is not meant for clients.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return Errorf(CodeInternal, "the server failed; its log has the cause")
}

// HasCode reports whether err's chain holds an *Error with this code.
func HasCode(err error, code Code) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Code == code
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%s)", e.Detail, e.Code) }

// Retryable reports whether the same request can succeed later.
func (e *Error) Retryable() bool { return e.RetryAfterMS > 0 }

// RetryAfter is how long to wait before a retry.
func (e *Error) RetryAfter() time.Duration {
	return time.Duration(e.RetryAfterMS) * time.Millisecond
}

// ColdFailure returns the error in err's chain that says a cold file could not be read, or nil.
func ColdFailure(err error) *Error {
	if HasCode(err, CodeColdUnavailable) || HasCode(err, CodeColdDamaged) {
		return AsError(err)
	}
	return nil
}
