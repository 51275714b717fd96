// Package manifest checks an export against its signed manifest, and fetches one from a
// server. Its memory does not grow with the export.
package manifest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	maxManifestBytes = 128 << 20
	maxProblems      = 20
)

// ErrIncomplete is the failure of an export that is intact, but lacks what could not be read.
var ErrIncomplete = errors.New("the export is incomplete")

// Verify returns an export's manifest if that is signed by its own key, and an error unless
// the folder holds exactly what the manifest lists. fingerprint, if not empty, is the key's.
func Verify(folder fs.FS, fingerprint string) (*protocol.Manifest, error) {
	m, err := readTop(folder, fingerprint)
	if err != nil {
		return nil, err
	}
	v := verifier{folder: folder}
	parts := make(map[string]int)
	for _, region := range m.Regions {
		parts[region.Region] = region.Parts
		v.checkRegion(region)
	}
	entries, err := fs.ReadDir(folder, ".")
	v.note(err)
	for _, entry := range entries {
		if name := entry.Name(); name != protocol.ManifestName && name != protocol.SignatureName && !isPart(name, parts) {
			v.note(fmt.Errorf("%q was added", entry.Name()))
		} else if entry.Type()&fs.ModeSymlink != 0 {
			v.note(fmt.Errorf("%q was replaced by a link", entry.Name()))
		}
	}
	if v.count > maxProblems {
		v.problems = append(v.problems, fmt.Errorf("and %d more", v.count-maxProblems))
	}
	if v.count > 0 {
		return m, errors.Join(v.problems...)
	}
	return m, CheckComplete(m)
}

// isPart reports whether name is the folder of one of a region's parts. It does not list them,
// since anyone can sign a manifest that counts billions.
func isPart(name string, parts map[string]int) bool {
	dash := strings.LastIndexByte(name, '-')
	region := name[:max(dash, 0)]
	number, err := strconv.Atoi(name[dash+1:])
	return err == nil && number >= 1 && number <= parts[region] && name == protocol.PartFolder(region, number)
}

// CheckComplete returns an error with [ErrIncomplete] in its chain if anything could not be read.
func CheckComplete(m *protocol.Manifest) error {
	if m.Complete {
		return nil
	}
	return fmt.Errorf("%w: %d events or attachments could not be read, and its parts' manifests list them as %s", ErrIncomplete, m.Counts.Unreadable, protocol.FateUnreadable)
}

func readTop(folder fs.FS, fingerprint string) (*protocol.Manifest, error) {
	encoded, manifestErr := readSmall(folder, protocol.ManifestName)
	signature, signatureErr := readSmall(folder, protocol.SignatureName)
	if err := errors.Join(manifestErr, signatureErr); err != nil {
		return nil, err
	}
	m := new(protocol.Manifest)
	if err := protocol.Unmarshal(encoded, m); err != nil {
		return nil, fmt.Errorf("%s was changed, or is not an export's: %w", protocol.ManifestName, err)
	}
	switch key := m.Key.PublicKey; {
	case m.Version > protocol.ManifestVersion:
		return nil, fmt.Errorf("the export has version %d of the manifest, and needs a newer version of Dunlin", m.Version)
	case len(key) != ed25519.PublicKeySize || protocol.Digest(key) != m.Key.Fingerprint || !ed25519.Verify(key, encoded, signature):
		return nil, fmt.Errorf("the signature does not match: %s or %s was changed", protocol.ManifestName, protocol.SignatureName)
	case fingerprint != "" && fingerprint != m.Key.Fingerprint:
		return nil, fmt.Errorf("the export is signed by the key %s, not by %s", m.Key.Fingerprint, fingerprint)
	}
	return m, nil
}

// open refuses what is not a plain file, such as a pipe, whose reading might never end.
func open(folder fs.FS, name string) (fs.File, error) {
	switch info, err := fs.Lstat(folder, name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%q is missing", name)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%q was replaced by something that is not a file", name)
	}
	return folder.Open(name)
}

func readSmall(folder fs.FS, name string) ([]byte, error) {
	file, err := open(folder, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxManifestBytes))
}

// readPart returns the manifest in a part's folder, which must have this hash.
func readPart(folder fs.FS, name, digest string) (*protocol.PartManifest, error) {
	name += "/" + protocol.ManifestName
	encoded, err := readSmall(folder, name)
	if err != nil {
		return nil, err
	}
	if protocol.Digest(encoded) != digest {
		return nil, fmt.Errorf("%q was changed", name)
	}
	part := new(protocol.PartManifest)
	return part, protocol.Unmarshal(encoded, part)
}

// checkFile returns nil if a part's folder has a file as it is listed.
func checkFile(folder fs.FS, name string, listed protocol.ManifestFile) error {
	name += "/" + listed.Path
	file, err := open(folder, name)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(file, listed.Size+1)); err != nil {
		return fmt.Errorf("read %q: %w", name, err)
	}
	if hex.EncodeToString(hash.Sum(nil)) != listed.SHA256 {
		return fmt.Errorf("%q was changed", name)
	}
	return nil
}

type verifier struct {
	folder   fs.FS
	problems []error
	count    int
}

func (v *verifier) note(problem error) {
	if problem == nil {
		return
	}
	if v.count++; v.count <= maxProblems {
		v.problems = append(v.problems, problem)
	}
}

func (v *verifier) checkRegion(region protocol.ManifestRegion) {
	for number, digest := region.Parts, region.LastPart; number > 0; number-- {
		name := protocol.PartFolder(region.Region, number)
		part, err := readPart(v.folder, name, digest)
		if v.note(err); err != nil {
			return // nothing now vouches for the parts before it
		}
		v.checkPart(name, part)
		digest = part.PreviousPart
	}
}

func (v *verifier) checkPart(name string, part *protocol.PartManifest) {
	expected := map[string]bool{name: true, name + "/" + protocol.ManifestName: true}
	for _, listed := range part.Files {
		expected[name+"/"+listed.Path], expected[path.Dir(name+"/"+listed.Path)] = true, true
		v.note(checkFile(v.folder, name, listed))
	}
	v.note(fs.WalkDir(v.folder, name, func(found string, entry fs.DirEntry, err error) error {
		if !expected[found] {
			v.note(fmt.Errorf("%q was added", found))
		} else if err == nil && entry.Type()&fs.ModeSymlink != 0 {
			v.note(fmt.Errorf("%q was replaced by a link", found))
		}
		return err
	}))
}
