package protocol

// BackupPath gives a backup of a whole embedded server. It takes a backup token, and no other.
const BackupPath = "/v1/backup"

// NewLedgerParameter has a backup begin another ledger.
const NewLedgerParameter = "new_ledger"
