package channel

import (
	"cmp"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// findRoot returns the root of the thread that holds the message with this ts.
func (tx *Tx) findRoot(c Caller, ts protocol.TS) (message, error) {
	root, err := tx.findMessage(c, ts)
	if err == nil && !root.IsMessage() {
		ts = protocol.TS(root.ThreadTs)
		root, err = tx.findMessage(c, ts)
	}
	if err == nil && !Listed(root.overlay) {
		err = NoMessage(ts)
	}
	return root, err
}

// follow returns a copy of a member's place in a thread, and whether they have one.
func (tx *Tx) follow(member *store.Member, root message) (*store.Follow, bool) {
	follow := new(store.Follow)
	if member.Follows && tx.read(tx.ID.Follows(member.UserId).Numbered(root.Seq), follow) && follow.JoinedSeq == member.JoinedSeq {
		return follow, true
	}
	return new(store.Follow), false
}

func (tx *Tx) putFollow(user string, root message, follow *store.Follow) {
	follow.ThreadTs, follow.JoinedSeq = root.Ts, tx.Members[user].JoinedSeq
	tx.putRow(tx.ID.Follows(user).Numbered(root.Seq), store.Encode(follow))
	if member := tx.Members[user]; !member.Follows {
		member = member.CloneVT()
		member.Follows = true
		tx.putMember(member)
	}
	tx.tell(user, &protocol.ThreadStateNotice{Header: protocol.Header{Type: protocol.TypeThreadState}, ThreadState: PublicFollow(tx.ID.ID, follow)})
}

func (p *Post) placeInThread(tx *Tx, reply *store.Event) error {
	root, err := tx.findRoot(p.Caller, p.Request.ThreadTS)
	if err != nil {
		return err
	}
	joining := tx.drawnIn(root, reply)
	if err := cmp.Or(tx.checkSamePeriod(root, "replied to"), tx.doneReading()); err != nil {
		return err
	}
	tx.appendReply(root, reply)
	for _, user := range joining {
		tx.putFollow(user, root, &store.Follow{Following: true, ReadSeq: reply.Previous, ReadNumber: reply.ReplyNumber - 1})
	}
	if tx.Members[reply.UserId] != nil {
		tx.putFollow(reply.UserId, root, &store.Follow{Following: true, ReadSeq: reply.Seq, ReadNumber: reply.ReplyNumber})
	}
	return nil
}

func (tx *Tx) appendReply(root message, reply *store.Event) {
	thread := cmp.Or(root.overlay.Thread, new(store.Thread))
	thread.Posted++
	thread.Count++
	reply.Type, reply.ThreadSeq, reply.ThreadTs = store.EventType_REPLY, root.Seq, root.Ts
	reply.Previous, reply.ReplyNumber, reply.Count = thread.LastPostedSeq, thread.Posted, thread.Count
	tx.append(reply)
	thread.LastPostedSeq, thread.LastSeq, thread.LastTs = reply.Seq, reply.Seq, reply.Ts
	if i := replierPlace(thread, reply.UserId); i >= 0 {
		thread.Repliers[i].Replies++
	} else if len(thread.Repliers) < protocol.MaxListedRepliers {
		thread.Repliers = append(thread.Repliers, &store.Replier{UserId: reply.UserId, Replies: 1})
	}
	root.overlay.Thread = thread
	tx.putOverlay(root)
	tx.journalRow(tx.ID.Replies(root.Ts).Numbered(reply.Seq).Holding([]byte(store.Number(root.Seq))))
}

// drawnIn returns the other members whom a reply makes follow its thread: those whom
// it mentions, and at the first reply the root's author, unless they have chosen.
func (tx *Tx) drawnIn(root message, reply *store.Event) (users []string) {
	candidates := reply.UserIds
	if root.overlay.Thread.GetPosted() == 0 && root.UserId != reply.UserId {
		candidates = distinct(append(slices.Clone(candidates), root.UserId))
	}
	for _, user := range candidates {
		member := tx.Members[user]
		if member == nil || member.HiddenThrough >= root.Seq {
			continue
		}
		if follow, chosen := tx.follow(member, root); !chosen || (!follow.Following && slices.Contains(reply.UserIds, user)) {
			users = append(users, user)
		}
	}
	return users
}

func replierPlace(thread *store.Thread, user string) int {
	return slices.IndexFunc(thread.Repliers, func(r *store.Replier) bool { return r.UserId == user })
}

// UpdateThread follows a thread, stops following it, or raises the caller's cursor in it.
type UpdateThread struct {
	Caller `json:"-"`
	reads
	TS      protocol.TS
	Request protocol.ThreadUpdate
}

// Keys implements [Command]. A repeat changes nothing, so it needs none.
func (*UpdateThread) Keys() Keys { return Keys{} }

func (u *UpdateThread) decide(tx *Tx) (Result, error) {
	member, err := tx.ownRow(u.Caller)
	if err != nil {
		return Result{}, err
	}
	root, err := tx.findRoot(u.Caller, u.TS)
	if err != nil {
		return Result{}, err
	}
	follow, chosen := tx.follow(member, root)
	was, thread, seq := follow.CloneVT(), root.overlay.Thread, u.Request.ReadSeq
	if u.Request.Following != nil {
		follow.Following = *u.Request.Following
	}
	switch {
	case seq >= thread.GetLastSeq() && seq > 0, seq == 0 && follow.Following && !was.Following:
		follow.ReadSeq, follow.ReadNumber = thread.GetLastPostedSeq(), thread.GetPosted()
	case seq > max(follow.ReadSeq, root.Seq):
		var reply *store.Event
		if tx.Marks.ExpiredIn(seq) == nil {
			reply = tx.event(seq)
		}
		if reply.GetType() != store.EventType_REPLY || reply.ThreadSeq != root.Seq {
			return Result{}, protocol.Errorf(protocol.CodeInvalidArgument, "read_seq %d is not a reply in this thread", seq)
		}
		follow.ReadSeq, follow.ReadNumber = seq, reply.ReplyNumber
	}
	if err := tx.doneReading(); err != nil {
		return Result{}, err
	}
	changed := follow.Following != was.Following || follow.ReadSeq != was.ReadSeq || (!chosen && u.Request.Following != nil)
	if changed {
		tx.putFollow(u.User, root, follow)
	}
	return Result{TS: protocol.TS(root.Ts), Changed: changed}, nil
}
