package exports

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/hex"
	"io"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

// maxManifestBytes is far more than a part's manifest can have.
const maxManifestBytes = 256 << 20

// CheckWhole returns nil if the whole export fits in one zip.
func (e *Signed) CheckWhole() error {
	if files := e.manifest.Counts.Files; files > protocol.MaxZipFiles {
		return protocol.Errorf(protocol.CodeTooLarge, "the export has %d files, and one zip holds at most %d: download it part by part, as \"dunlin export\" does", files, protocol.MaxZipFiles)
	}
	return nil
}

// WriteZip writes the whole export, or only a part: [protocol.ManifestPart], or a region,
// a slash and the hash of a part's manifest. It refuses a request before it writes anything.
func (e *Signed) WriteZip(ctx context.Context, w io.Writer, part string) (err error) {
	z := zipping{e, zip.NewWriter(w)}
	switch region, digest, _ := strings.Cut(part, "/"); {
	case part == "":
		err = z.addAll(ctx)
	case part == protocol.ManifestPart:
		err = z.addManifest()
	case isDigest(digest) && slices.ContainsFunc(e.manifest.Regions, func(r protocol.ManifestRegion) bool { return r.Region == region }):
		_, err = z.addPart(ctx, region, digest)
	default:
		err = protocol.Errorf(protocol.CodeInvalidArgument, "part must be %s, or a region, a slash and the SHA-256 of a part's manifest", protocol.ManifestPart)
	}
	if err != nil {
		return err
	}
	return z.out.Close()
}

func isDigest(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == 32 && text == strings.ToLower(text)
}

type zipping struct {
	*Signed
	out *zip.Writer
}

// create adds a file as it is: compressing it would take a core's time from chat.
func (z zipping) create(name string) (io.Writer, error) {
	header := &zip.FileHeader{Name: name, Method: zip.Store, Modified: z.manifest.AsOf.Time().UTC()}
	header.SetMode(0o600)
	return z.out.CreateHeader(header)
}

func (z zipping) add(name string, content []byte) error {
	file, err := z.create(name)
	if err == nil {
		_, err = file.Write(content)
	}
	return err
}

func (z zipping) addManifest() error {
	return cmp.Or(z.add(protocol.ManifestName, z.encoded), z.add(protocol.SignatureName, z.signature))
}

func (z zipping) addAll(ctx context.Context) error {
	err := z.CheckWhole()
	for _, region := range z.manifest.Regions {
		for digest := region.LastPart; digest != "" && err == nil; {
			digest, err = z.addPart(ctx, region.Region, digest)
		}
	}
	if err != nil {
		return err
	}
	return z.addManifest()
}

// addPart returns the hash of the part before.
func (z zipping) addPart(ctx context.Context, region, digest string) (previous string, _ error) {
	part, encoded, err := z.readManifest(ctx, region, digest)
	if err != nil {
		return "", err
	}
	content := io.NopCloser(io.MultiReader())
	if part.Counts.Bytes > 0 {
		if content, err = z.service.open(ctx, region, extent{ContentKey(z.manifest.ID, digest), 0, part.Counts.Bytes}); err != nil {
			return "", err
		}
	}
	defer content.Close()
	folder := protocol.PartFolder(region, part.Number) + "/"
	for _, listed := range part.Files {
		file, err := z.create(folder + listed.Path)
		if err == nil {
			_, err = io.CopyN(file, content, listed.Size)
		}
		if err != nil {
			return "", err
		}
	}
	return part.PreviousPart, z.add(folder+protocol.ManifestName, encoded)
}

func (z zipping) readManifest(ctx context.Context, region, digest string) (part protocol.PartManifest, encoded []byte, _ error) {
	stored, err := z.service.open(ctx, region, extent{ManifestKey(z.manifest.ID, digest), 0, maxManifestBytes})
	if err != nil {
		return part, nil, err
	}
	defer stored.Close()
	if encoded, err = io.ReadAll(stored); err != nil {
		return part, nil, err
	}
	if protocol.Digest(encoded) != digest {
		return part, nil, protocol.Errorf(protocol.CodeConflict, "a part of the export is damaged in the storage of region %s: export again", region)
	}
	err = protocol.Unmarshal(encoded, &part)
	return part, encoded, err
}
