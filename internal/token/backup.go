package token

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// backupKey signs backup tokens. They have a key of their own, and not a role, so that no
// backend that signs its tenants' claims can be led to make one.
func backupKey(secret []byte) []byte {
	if len(secret) == 0 {
		return nil
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("backup key\x00")) // which no JWT starts with
	return mac.Sum(nil)
}

// SignBackup returns a token that takes backups, and does nothing else. The default
// workspace's audit log names its user.
func SignBackup(secret []byte, user string, expires time.Time) (string, error) {
	return Sign(backupKey(secret), protocol.Identity{User: user, Role: protocol.RoleAdmin}, expires)
}

// VerifyBackup checks a backup token. Its error is a *protocol.Error that never holds the token.
func VerifyBackup(ctx context.Context, secrets *Secrets, raw string) (protocol.Bearer, error) {
	var (
		claims Claims
		err    error
	)
	if secrets.find(func(secret []byte) bool {
		var verifier *Verifier
		if verifier, err = NewVerifier(ctx, Config{Secrets: FixedSecret(backupKey(secret))}); err == nil {
			claims, err = verifier.Verify(ctx, raw)
		}
		return err == nil || protocol.HasCode(err, protocol.CodeTokenExpired)
	}) == nil {
		err = invalid(`a backup has every workspace and the server's secrets, so no role may take one: it needs a token from "dunlin token NAME --backup", signed with this server's secret`)
	}
	return claims.Bearer, err
}
