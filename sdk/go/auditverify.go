package dunlin

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dunlin-im/dunlin/protocol"
)

// ErrAuditBroken is in the chain of an error that says an audit log is not as it was written.
var ErrAuditBroken = errors.New("the audit log does not verify")

func auditErrorf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrAuditBroken, fmt.Sprintf(format, args...))
}

// AuditRange is a run of entries that has been verified.
type AuditRange struct {
	FirstSeq uint64             `json:"first_seq"`
	Head     protocol.AuditHead `json:"head"`
}

// VerifyAudit checks an export of the audit log, with no server: every entry's hash, and
// that each follows the one before.
//
// Whoever can write the log's storage can also cut its end off, or hash all of it anew.
// Only kept, a head from earlier, shows that: the export must hold it, or start right after
// it. With a zero kept, the export must start at the first entry.
func VerifyAudit(export io.Reader, kept protocol.AuditHead) (checked AuditRange, _ error) {
	for decoder := jsontext.NewDecoder(export); ; {
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			break
		}
		if _, syntax := errors.AsType[*jsontext.SyntacticError](err); syntax {
			return checked, auditErrorf("what follows entry %d is not whole JSON: %v", checked.Head.Seq, err)
		} else if err != nil {
			return checked, err
		}
		entry, err := checkAuditEntry(value, checked.Head.Seq)
		if err != nil {
			return checked, err
		}
		if checked.FirstSeq == 0 {
			if checked.FirstSeq = entry.Seq; entry.Seq == kept.Seq+1 {
				checked.Head = kept
			} else if entry.Seq != 1 {
				return checked, auditErrorf("it starts at entry %d: the earlier ones are missing, or give the head of entry %d", entry.Seq, entry.Seq-1)
			}
		}
		switch {
		case entry.Seq != checked.Head.Seq+1:
			return checked, auditErrorf("entry %d follows entry %d", entry.Seq, checked.Head.Seq)
		case entry.Prev != checked.Head.Hash:
			return checked, auditErrorf("entry %d does not carry the hash of entry %d, so one of them was replaced", entry.Seq, checked.Head.Seq)
		case entry.Seq == kept.Seq && entry.Hash != kept.Hash:
			return checked, auditErrorf("entry %d is not the one whose head was kept: it, or one before it, was rewritten", entry.Seq)
		}
		checked.Head = protocol.AuditHead{Seq: entry.Seq, Hash: entry.Hash}
	}
	switch {
	case checked.FirstSeq == 0:
		return checked, auditErrorf("it has no entries")
	case checked.Head.Seq < kept.Seq:
		return checked, auditErrorf("it ends at entry %d, and the head that was kept is of entry %d: its end was cut off", checked.Head.Seq, kept.Seq)
	}
	return checked, nil
}

// checkAuditEntry hashes every field that is there, so none can be slipped in.
func checkAuditEntry(value protocol.RawJSON, after uint64) (entry protocol.AuditEntry, _ error) {
	var hashed struct {
		Hash string           `json:"hash,omitzero"`
		Rest protocol.RawJSON `json:",embed"`
	}
	err := errors.Join(protocol.Unmarshal(value, &entry), protocol.Unmarshal(value, &hashed))
	if entry.Version > protocol.AuditVersion {
		return entry, fmt.Errorf("entry %d is of version %d, and this program reads up to %d", entry.Seq, entry.Version, protocol.AuditVersion)
	}
	if err != nil || entry.Seq == 0 {
		if problem := new(protocol.Error); protocol.Unmarshal(value, problem) == nil && problem.Code != "" {
			return entry, fmt.Errorf("the export broke off after entry %d: %w", after, problem)
		}
		return entry, auditErrorf("what follows entry %d is not an entry", after)
	}
	hashed.Hash = ""
	if hash, err := protocol.AuditHash(hashed); err != nil || hash != entry.Hash {
		return entry, auditErrorf("entry %d was changed: it does not match its hash", entry.Seq)
	}
	return entry, nil
}
