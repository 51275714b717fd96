package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxAsking bounds one workspace's calls to its hook from one core, so that a slow hook
	// cannot take the room that all workspaces have for messages being screened.
	maxAsking      = 1024
	maxReasonChars = 500
)

var _ chat.Screen = (*Service)(nil)

// sendHookOf needs no I/O, since a workspace is cached before its first request.
func (s *Service) sendHookOf(id string) *workspace.SendHook {
	if w := s.Workspaces.Cached(id); w != nil {
		return w.Record().SendHook
	}
	return nil
}

// Applies implements [chat.Screen].
func (s *Service) Applies(workspace string, _ []string) bool { return s.sendHookOf(workspace) != nil }

// Screen implements [chat.Screen]: it asks the workspace's before-send hook.
func (s *Service) Screen(ctx context.Context, c channel.Caller, _ *channel.View, draft *chat.Draft) error {
	hook := s.sendHookOf(c.Workspace)
	if hook == nil {
		return nil
	}
	counter, _ := s.asking.LoadOrStore(c.Workspace, new(atomic.Int64))
	defer counter.(*atomic.Int64).Add(-1)
	// This is no failure of the hook, or a flood would be a way past it.
	if counter.(*atomic.Int64).Add(1) > maxAsking {
		return protocol.Errorf(protocol.CodeOverloaded, "too many messages are waiting for the workspace's before-send hook")
	}
	verdict, err := s.ask(ctx, hook, s.payloadOf(c, draft))
	s.asks.Count(err)
	if err == nil {
		switch verdict.Action {
		case protocol.HookAllow:
		case protocol.HookRefuse:
			return protocol.Errorf(protocol.CodeRefused, "%.*s", maxReasonChars, cmp.Or(verdict.Reason, "the workspace does not allow this message"))
		case protocol.HookRewrite:
			err = rewrite(draft, &verdict.EditRequest)
		default:
			err = errors.New("its action is not allow, refuse or rewrite")
		}
	}
	if err == nil {
		return nil
	}
	s.complaints.Do(func() { s.Logger.Warn("a before-send hook failed", "workspace", c.Workspace, "error", err) })
	if hook.AllowOnFailure && ctx.Err() == nil {
		return nil
	}
	return protocol.Errorf(protocol.CodeUnavailable, "the workspace's before-send hook failed: %v", err)
}

func (s *Service) payloadOf(c channel.Caller, draft *chat.Draft) *protocol.SendHookPayload {
	payload := &protocol.SendHookPayload{Type: protocol.TypeBeforeSend, Timestamp: s.now().Time().UTC(), Workspace: c.Workspace, Data: protocol.Draft{
		ChannelID: draft.ChannelID, UserID: draft.Author, Role: c.Role, TS: draft.Editing, ThreadTS: draft.ThreadTS, IdempotencyKey: draft.IdempotencyKey,
		Text: draft.Text, Blocks: draft.Blocks, Metadata: draft.Metadata, Files: draft.Files,
	}}
	if draft.Editing != 0 {
		payload.Type = protocol.TypeBeforeEdit
	}
	if draft.Author != c.User {
		payload.Data.ActorID = c.User
	}
	return payload
}

func (s *Service) ask(ctx context.Context, hook *workspace.SendHook, payload *protocol.SendHookPayload) (verdict protocol.Verdict, _ error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(hook.TimeoutMS)*time.Millisecond)
	defer cancel()
	response, err := s.post(ctx, signed{url: hook.URL, secrets: hook.Secrets, id: "msg_" + rand.Text(), payload: payload})
	if err != nil {
		return verdict, errors.New(netguard.Explain(err))
	}
	defer response.Body.Close()
	body, err := netguard.ReadBody(response, protocol.MaxFrameBytes)
	if err != nil {
		return verdict, errors.New(netguard.Explain(err))
	}
	if err := checkStatus(response); err != nil {
		return verdict, err
	}
	if err := protocol.UnmarshalRequest(body, &verdict); err != nil {
		return verdict, fmt.Errorf("in its answer, %s", protocol.AsError(err).Detail)
	}
	return verdict, nil
}

// rewrite changes the draft only if the outcome is a valid message.
func rewrite(draft *chat.Draft, edit *protocol.EditRequest) error {
	text, blocks, err := *cmp.Or(edit.Text, &draft.Text), *cmp.Or(edit.Blocks, &draft.Blocks), edit.Validate()
	if text == "" && len(blocks) == 0 && len(draft.Files) == 0 {
		err = protocol.EmptyMessage()
	}
	if err != nil {
		return fmt.Errorf("in its rewrite, %s", protocol.AsError(err).Detail)
	}
	if draft.Text, draft.Blocks = text, blocks; edit.Metadata != nil {
		draft.Metadata = edit.Metadata
	}
	return nil
}
