package slack

import (
	"archive/zip"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxDirectoryBytes bounds the zip's list of entries, which is held in memory. It is
	// room for some three million.
	maxDirectoryBytes = 256 << 20
	// maxDayBytes bounds the messages of one file, which are sorted in memory.
	maxDayBytes = 256 << 20
	// Past freeBytes, neither an entry nor the whole may expand more than maxExpansion
	// times. Slack's JSON expands about ten times.
	freeBytes, maxExpansion = 64 << 20, 200
)

// The lists at the top of an export.
const (
	channelsFile, groupsFile, dmsFile, mpimsFile = "channels.json", "groups.json", "dms.json", "mpims.json"
	usersFile, orgUsersFile                      = "users.json", "org_users.json"
)

var (
	dayName     = regexp.MustCompile(`(?i)^\d{4}-\d\d-\d\d.*\.json$`)
	drivePrefix = regexp.MustCompile(`^[A-Za-z]:/`)
	// uploadName finds a file's id in __uploads/ID/NAME and in FOLDER/attachments/ID-NAME,
	// where the tools that add files to an export put them.
	uploadName = regexp.MustCompile(`^(?:__uploads/([^/]+)/|(?:[^/]+/)?attachments/([^/-]+)-)[^/]+$`)
)

// archive is an export's entries, by what they are.
type archive struct {
	// top is the files beside the conversations' folders, by name in lower case.
	top map[string]*zip.File
	// days is each folder's files of messages, and uploads each file's bytes by its id.
	days    map[string][]*zip.File
	uploads map[string]*zip.File
	// others are the names of the rest.
	others []string
}

func damaged(name string, err error) error {
	if own, ok := errors.AsType[*protocol.Error](err); ok {
		return own // such as a failure of storage
	}
	return protocol.Errorf(protocol.CodeMalformed, "%.200q is damaged: %.200v", name, err)
}

// metered fails once it has given so many bytes.
type metered struct {
	io.ReaderAt
	// left is negative when there is no limit.
	left int64
}

func (m *metered) ReadAt(p []byte, offset int64) (int, error) {
	if m.left >= 0 {
		if m.left -= int64(len(p)); m.left < 0 {
			return 0, protocol.Errorf(protocol.CodeTooLarge, "the archive's list of files is over %d bytes: export a shorter range of dates", maxDirectoryBytes)
		}
	}
	return m.ReaderAt.ReadAt(p, offset)
}

func openArchive(content io.ReaderAt, size int64) (*archive, error) {
	source := &metered{content, maxDirectoryBytes}
	reader, err := zip.NewReader(source, size)
	if own, ok := errors.AsType[*protocol.Error](err); ok {
		return nil, own
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // which is named below
		return nil, protocol.Errorf(protocol.CodeMalformed, "the archive is damaged, cut short or not a zip: %v", err)
	}
	source.left = -1
	var files []*zip.File
	var expanded uint64
	for _, file := range reader.File {
		if err := checkEntry(file, &expanded, size); err != nil {
			return nil, err
		}
		base := file.Name[strings.LastIndexByte(file.Name, '/')+1:]
		if base != "" && base != ".DS_Store" && !strings.HasPrefix(base, "._") && !strings.Contains("/"+file.Name, "/__MACOSX/") {
			files = append(files, file)
		}
	}
	root, err := findRoot(files)
	if err != nil {
		return nil, err
	}
	a := &archive{top: map[string]*zip.File{}, days: map[string][]*zip.File{}, uploads: map[string]*zip.File{}}
	for _, file := range files {
		a.place(file, root)
	}
	return a, nil
}

// checkEntry also puts the entry's name in UTF-8, with slashes.
func checkEntry(file *zip.File, expanded *uint64, archiveSize int64) error {
	// Many tools write UTF-8 without saying so. The format's own default is code page 437.
	if !utf8.ValidString(file.Name) {
		file.Name = fromCodePage437(file.Name)
	}
	file.Name = strings.TrimPrefix(strings.ReplaceAll(file.Name, `\`, "/"), "./")
	if strings.HasPrefix(file.Name, "/") || drivePrefix.MatchString(file.Name) || slices.Contains(strings.Split(file.Name, "/"), "..") {
		return protocol.Errorf(protocol.CodeInvalidArgument, "the path %.200q climbs out of the archive", file.Name)
	}
	if encrypted := file.Flags&1 != 0; encrypted {
		return protocol.Errorf(protocol.CodeInvalidArgument, "%.200q is encrypted: unpack the archive, and import the folder", file.Name)
	}
	absurd := func(size, packed uint64) bool { return size > freeBytes && size/maxExpansion > packed }
	if *expanded += file.UncompressedSize64; absurd(file.UncompressedSize64, min(file.CompressedSize64, uint64(archiveSize))) || absurd(*expanded, uint64(archiveSize)) {
		return protocol.Errorf(protocol.CodeTooLarge, "%.200q would expand the archive to over %d times its size, which no export does", file.Name, maxExpansion)
	}
	return nil
}

func fromCodePage437(name string) string {
	decoded, _ := charmap.CodePage437.NewDecoder().String(name) // every byte has a meaning
	return decoded
}

// findRoot returns the shallowest folder, with its slash, that holds a list of conversations.
func findRoot(files []*zip.File) (string, error) {
	var roots []string
	for _, file := range files {
		cut := strings.LastIndexByte(file.Name, '/') + 1
		folder := file.Name[:cut]
		switch {
		case !slices.Contains([]string{channelsFile, groupsFile, dmsFile, mpimsFile}, strings.ToLower(file.Name[cut:])):
		case roots == nil || strings.Count(folder, "/") < strings.Count(roots[0], "/"):
			roots = []string{folder}
		case len(roots) == 1 && folder != roots[0] && strings.Count(folder, "/") == strings.Count(roots[0], "/"):
			roots = append(roots, folder)
		}
	}
	switch len(roots) {
	case 0:
		return "", protocol.Errorf(protocol.CodeInvalidArgument, "this is not a Slack export: it has no %s, %s, %s or %s", channelsFile, groupsFile, dmsFile, mpimsFile)
	case 1:
		return roots[0], nil
	}
	return "", protocol.Errorf(protocol.CodeInvalidArgument, "there is an export in %.200q and another in %.200q: import one at a time", roots[0], roots[1])
}

func (a *archive) place(file *zip.File, root string) {
	name, inside := strings.CutPrefix(file.Name, root)
	folder, rest, nested := strings.Cut(name, "/")
	switch {
	case !inside:
	case !nested && a.top[strings.ToLower(name)] == nil:
		a.top[strings.ToLower(name)] = file
		return
	case dayName.MatchString(rest) && !strings.Contains(rest, "/"):
		a.days[folder] = append(a.days[folder], file)
		return
	default:
		if match := uploadName.FindStringSubmatch(name); match != nil {
			a.uploads[match[1]+match[2]] = file
			return
		}
	}
	a.others = append(a.others, file.Name)
}

// take returns a file at the top, or nil. Those that nobody takes are reported.
func (a *archive) take(name string) *zip.File {
	file := a.top[name]
	delete(a.top, name)
	return file
}
