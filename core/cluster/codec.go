package cluster

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

func refOf(id store.ChannelID) *ChannelRef { return &ChannelRef{Workspace: id.Workspace, Id: id.ID} }

func (r *ChannelRef) channelID() store.ChannelID {
	return store.ChannelID{Workspace: r.GetWorkspace(), ID: r.GetId()}
}

// commandsByName has every command that can be forwarded, but for a send.
var commandsByName = map[string]reflect.Type{
	"abort":           reflect.TypeFor[channel.Abort](),
	"add_members":     reflect.TypeFor[channel.AddMembers](),
	"create":          reflect.TypeFor[channel.Create](),
	"delete":          reflect.TypeFor[channel.Delete](),
	"delete_channel":  reflect.TypeFor[channel.DeleteChannel](),
	"destroy":         reflect.TypeFor[channel.Destroy](),
	"edit":            reflect.TypeFor[channel.Edit](),
	"expire":          reflect.TypeFor[channel.Expire](),
	"forget":          reflect.TypeFor[channel.Forget](),
	"import":          reflect.TypeFor[channel.Import](),
	"move_cursor":     reflect.TypeFor[channel.MoveCursor](),
	"move":            reflect.TypeFor[channel.Move](),
	"pin":             reflect.TypeFor[channel.Pin](),
	"react":           reflect.TypeFor[channel.React](),
	"recall":          reflect.TypeFor[channel.Recall](),
	"remove_member":   reflect.TypeFor[channel.RemoveMember](),
	"replace":         reflect.TypeFor[channel.Replace](),
	"scrub":           reflect.TypeFor[channel.Scrub](),
	"set_block":       reflect.TypeFor[channel.SetBlock](),
	"set_owner":       reflect.TypeFor[channel.SetOwner](),
	"set_preferences": reflect.TypeFor[channel.SetPreferences](),
	"typing":          reflect.TypeFor[channel.Typing](),
	"update":          reflect.TypeFor[channel.Update](),
	"update_thread":   reflect.TypeFor[channel.UpdateThread](),
	"withdraw":        reflect.TypeFor[channel.Withdraw](),
}

func encodeCommand(command channel.Command) (wire *Command, err error) {
	caller := command.Origin()
	wire = &Command{User: caller.User, Role: string(caller.Role), RelayKey: caller.RelayKey, Device: caller.Device, HidesReads: caller.HidesReads, Trace: caller.Trace}
	if *caller.Settings != protocol.DefaultSettings() {
		if wire.Settings, err = protocol.Marshal(caller.Settings); err != nil {
			return nil, err
		}
	}
	if post, ok := command.(*channel.Post); ok {
		r := post.Request
		wire.Post = &Post{Text: r.Text, IdempotencyKey: r.IdempotencyKey, AfterKey: r.AfterKey, AsUser: r.AsUser, Metadata: r.Metadata, ThreadTs: int64(r.ThreadTS), Files: post.Files}
		for _, block := range r.Blocks {
			wire.Post.Blocks = append(wire.Post.Blocks, block)
		}
		return wire, nil
	}
	for name, kind := range commandsByName {
		if kind == reflect.TypeOf(command).Elem() {
			wire.Name = name
			wire.Fields, err = protocol.Marshal(command)
			return wire, err
		}
	}
	return nil, fmt.Errorf("a %T cannot be forwarded", command)
}

func decodeCommand(workspace string, wire *Command) (channel.Command, error) {
	caller := channel.Caller{
		Identity: protocol.Identity{Workspace: workspace, User: wire.User, Role: protocol.Role(wire.Role)},
		Settings: new(protocol.DefaultSettings()),
		RelayKey: wire.RelayKey, Device: wire.Device, HidesReads: wire.HidesReads, Trace: wire.Trace,
	}
	if len(wire.Settings) > 0 {
		if err := protocol.Unmarshal(wire.Settings, caller.Settings); err != nil {
			return nil, fmt.Errorf("decode settings: %w", err)
		}
	}
	if p := wire.Post; p != nil {
		request := &protocol.SendRequest{Text: p.Text, IdempotencyKey: p.IdempotencyKey, AfterKey: p.AfterKey, AsUser: p.AsUser, Metadata: p.Metadata, ThreadTS: protocol.TS(p.ThreadTs)}
		for _, block := range p.Blocks {
			request.Blocks = append(request.Blocks, block)
		}
		return &channel.Post{Caller: caller, Request: request, Files: p.Files}, nil
	}
	kind, known := commandsByName[wire.Name]
	if !known {
		return nil, fmt.Errorf("the command %q was forwarded, which this version does not know", wire.Name)
	}
	command := reflect.New(kind).Interface().(channel.Command)
	*command.Origin() = caller
	if err := protocol.Unmarshal(wire.Fields, command); err != nil {
		return nil, fmt.Errorf("decode the command %s: %w", wire.Name, err)
	}
	return command, nil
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
	}
	refusal := new(protocol.Error)
	if err := protocol.Unmarshal(wire.GetRefusal(), refusal); err != nil {
		return fmt.Errorf("decode a refusal: %w", err)
	}
	return refusal
}
