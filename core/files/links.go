package files

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// SignatureParameter carries a link's secret, which so stays out of any log of paths.
const SignatureParameter = "signature"

// linkClaims name a user, and a path as their audience. They grant nothing by
// themselves: each request is checked as if that user had made it.
type linkClaims struct {
	jwt.RegisteredClaims
	Workspace string        `json:"ws"`
	Role      protocol.Role `json:"role,omitempty"`
	// TokenIssuedAt is that of the token that asked for the link, so they are revoked together.
	TokenIssuedAt int64 `json:"tia,omitempty"`
}

// key returns what links to a region's files are signed with. The first to need it makes it.
func (s *Service) key(ctx context.Context, region string) ([]byte, error) {
	if known, ok := s.linkKeys.Load(region); ok {
		return known.([]byte), nil
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	stored, err := store.Update(ctx, s.Peers.RegistryIn(region), store.RecordName{Group: "file-link-key"}, func(old []byte) ([]byte, error) {
		if old != nil {
			return old, nil
		}
		return encode([]byte(rand.Text() + rand.Text()))
	})
	if err != nil {
		return nil, err
	}
	key, err := decode[[]byte](stored)
	if err == nil {
		s.linkKeys.Store(region, key)
	}
	return key, err
}

// signerOf returns the region whose key signs links to a file. Where an embedded server's file
// now is depends on its workspace, which is not known until the link has been checked.
func (s *Service) signerOf(id string) string {
	if RegionOf(id) == workspace.EmbeddedRegion {
		return s.Workspaces.Home
	}
	return RegionOf(id)
}

// Link signs links to a file that the caller may have.
func (s *Service) Link(ctx context.Context, c channel.Caller, tokenIssuedAt int64, id string, lifetime time.Duration) (*protocol.FileLink, error) {
	f, err := s.readable(ctx, c, id)
	if err != nil {
		return nil, err
	}
	path := protocol.FileLinksPath + id
	link, err := s.LinkTo(ctx, protocol.Bearer{Identity: c.Identity, IssuedAt: tokenIssuedAt}, s.signerOf(id), path, lifetime)
	if err == nil && f.File.HasThumbnail {
		link.ThumbnailURL = path + string(Thumbnail) + strings.TrimPrefix(link.URL, path)
	}
	return link, err
}

// LinkTo signs, with a region's key, a link that speaks for a user at one path.
func (s *Service) LinkTo(ctx context.Context, who protocol.Bearer, region, path string, lifetime time.Duration) (*protocol.FileLink, error) {
	key, err := s.key(ctx, region)
	if err != nil {
		return nil, err
	}
	expires := jwt.NewNumericDate(s.Now().Add(lifetime).UTC())
	signature, err := jwt.NewWithClaims(jwt.SigningMethodHS256, linkClaims{
		jwt.RegisteredClaims{Subject: who.User, Audience: jwt.ClaimStrings{path}, ExpiresAt: expires}, who.Workspace, who.Role, who.IssuedAt,
	}).SignedString(key)
	if err != nil {
		return nil, err
	}
	return &protocol.FileLink{URL: path + "?" + url.Values{SignatureParameter: {signature}}.Encode(), ExpiresAt: expires.Time}, nil
}

// Holder returns whom a link speaks for.
func (s *Service) Holder(ctx context.Context, id, signature string) (who protocol.Bearer, _ error) {
	_, err := parseRef("", id)
	if err == nil && RegionOf(id) != workspace.EmbeddedRegion {
		err = s.checkServes(RegionOf(id))
	}
	if err != nil {
		return who, err
	}
	return s.HolderOf(ctx, s.signerOf(id), protocol.FileLinksPath+id, signature)
}

// HolderOf is the reverse of [Service.LinkTo].
func (s *Service) HolderOf(ctx context.Context, region, path, signature string) (who protocol.Bearer, _ error) {
	key, err := s.key(ctx, region)
	if err != nil {
		return who, err
	}
	var claims linkClaims
	switch _, err := jwt.ParseWithClaims(signature, &claims, func(*jwt.Token) (any, error) { return key, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithAudience(path), jwt.WithExpirationRequired(), jwt.WithTimeFunc(s.Now)); {
	case errors.Is(err, jwt.ErrTokenExpired):
		return who, protocol.Errorf(protocol.CodeTokenExpired, "the link has expired")
	case err != nil:
		return who, protocol.Errorf(protocol.CodeInvalidToken, "the link's signature is missing, or is not for this file")
	}
	return protocol.Bearer{Identity: protocol.Identity{Workspace: claims.Workspace, User: claims.Subject, Role: claims.Role}, IssuedAt: claims.TokenIssuedAt}, nil
}
