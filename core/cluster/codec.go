package cluster

import (
	"errors"
	"fmt"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

func refOf(id store.ChannelID) *ChannelRef { return &ChannelRef{Workspace: id.Workspace, Id: id.ID} }

func (r *ChannelRef) channelID() store.ChannelID {
	return store.ChannelID{Workspace: r.GetWorkspace(), ID: r.GetId()}
}

func encodeCommand(command channel.Command) (wire *Command, err error) {
	caller := command.Origin()
	wire = &Command{User: caller.User, Role: string(caller.Role), RelayKey: caller.RelayKey}
	switch c := command.(type) {
	case *channel.Post:
		r := c.Request
		post := &Post{Text: r.Text, IdempotencyKey: r.IdempotencyKey, AfterKey: r.AfterKey, AsUser: r.AsUser, Metadata: r.Metadata}
		for _, block := range r.Blocks {
			post.Blocks = append(post.Blocks, block)
		}
		wire.Kind = &Command_Post{post}
	case *channel.MoveCursor:
		wire.Kind = &Command_MoveCursor{&MoveCursor{Seq: c.Request.Seq, Status: string(c.Request.Status), At: c.At}}
	case *channel.Create:
		r := c.Request
		wire.Kind = &Command_Create{&Create{Kind: string(r.Kind), Members: r.Members, Name: r.Name, Metadata: r.Metadata}}
	case *channel.Update:
		wire.Kind = &Command_Update{&Update{Name: c.Request.Name, Metadata: c.Request.Metadata}}
	case *channel.AddMembers:
		wire.Kind = &Command_AddMembers{&Users{Users: c.Users}}
	case *channel.RemoveMember:
		wire.Kind = &Command_RemoveMember{c.Target}
	default:
		return nil, fmt.Errorf("a %T cannot be forwarded", command)
	}
	if *caller.Settings != protocol.DefaultSettings() {
		wire.Settings, err = protocol.Marshal(caller.Settings)
	}
	return wire, err
}

func decodeCommand(workspace string, wire *Command) (channel.Command, error) {
	caller := channel.Caller{
		Identity: protocol.Identity{Workspace: workspace, User: wire.User, Role: protocol.Role(wire.Role)},
		Settings: new(protocol.DefaultSettings()),
		RelayKey: wire.RelayKey,
	}
	if len(wire.Settings) > 0 {
		if err := protocol.Unmarshal(wire.Settings, caller.Settings); err != nil {
			return nil, fmt.Errorf("decode settings: %w", err)
		}
	}
	switch kind := wire.Kind.(type) {
	case *Command_Post:
		p := kind.Post
		request := &protocol.SendRequest{Text: p.Text, IdempotencyKey: p.IdempotencyKey, AfterKey: p.AfterKey, AsUser: p.AsUser, Metadata: p.Metadata}
		for _, block := range p.Blocks {
			request.Blocks = append(request.Blocks, block)
		}
		return &channel.Post{Caller: caller, Request: request}, nil
	case *Command_MoveCursor:
		m := kind.MoveCursor
		return &channel.MoveCursor{Caller: caller, Request: protocol.ReceiptRequest{Seq: m.Seq, Status: protocol.ReceiptStatus(m.Status)}, At: m.At}, nil
	case *Command_Create:
		c := kind.Create
		return channel.NewCreate(caller, &protocol.CreateChannelRequest{Kind: protocol.Kind(c.Kind), Members: c.Members, Name: c.Name, Metadata: c.Metadata})
	case *Command_Update:
		return &channel.Update{Caller: caller, Request: &protocol.UpdateChannelRequest{Name: kind.Update.Name, Metadata: kind.Update.Metadata}}, nil
	case *Command_AddMembers:
		return &channel.AddMembers{Caller: caller, Users: kind.AddMembers.Users}, nil
	case *Command_RemoveMember:
		return &channel.RemoveMember{Caller: caller, Target: kind.RemoveMember}, nil
	default:
		return nil, errors.New("a forwarded command is of a kind that this version does not know")
	}
}

// outcome is what became of one command.
type outcome struct {
	result channel.Result
	err    error
}

func encodeOutcome(o outcome) *Outcome {
	r := o.result
	return &Outcome{Failure: encodeFailure(o.err), Seq: r.Seq, Ts: int64(r.TS), Changed: r.Changed, Members: r.Members, MemberCount: r.MemberCount}
}

func decodeOutcome(wire *Outcome) outcome {
	result := channel.Result{Seq: wire.Seq, TS: protocol.TS(wire.Ts), Changed: wire.Changed, Members: wire.Members, MemberCount: wire.MemberCount}
	return outcome{result, decodeFailure(wire.Failure)}
}

func encodeFailure(err error) *Failure {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, shard.ErrNotOwner):
		return &Failure{Kind: &Failure_NotOwner{new(Nothing)}}
	case errors.Is(err, channel.ErrNeedsEvent):
		return &Failure{Kind: &Failure_NeedsEvent{new(Nothing)}}
	}
	refusal, _ := protocol.Marshal(protocol.AsError(err)) // if it failed, decoding will say so
	return &Failure{Kind: &Failure_Refusal{refusal}}
}

func decodeFailure(wire *Failure) error {
	switch {
	case wire == nil:
		return nil
	case wire.GetNotOwner() != nil:
		return shard.ErrNotOwner
	case wire.GetNeedsEvent() != nil:
		return channel.ErrNeedsEvent
	}
	refusal := new(protocol.Error)
	if err := protocol.Unmarshal(wire.GetRefusal(), refusal); err != nil {
		return fmt.Errorf("decode a refusal: %w", err)
	}
	return refusal
}
