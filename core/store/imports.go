package store

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+size imports.proto

// ImportState names the channel's [ImportState].
func (id ChannelID) ImportState() RowKey { return id.partition("i", "").Row("state") }

// importPageBits bounds a partition of import pages.
const importPageBits = 10

// ImportPage names an [ImportPage], by its number from zero.
func (id ChannelID) ImportPage(number uint64) RowKey {
	return id.partition("j", Number(number>>importPageBits)).Numbered(number)
}

// ImportedStay names a [Stay] that an import has begun, and has not yet ended or made a
// [Member] of. Holds and exports count it, but it lets the user read nothing.
func (id ChannelID) ImportedStay(user string) RowKey {
	return id.Stays().Row(user + "\x00" + Number(0))
}
