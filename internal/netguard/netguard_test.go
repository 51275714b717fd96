package netguard

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"
)

var loopback = Rule{Allowed: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}

func TestOnlyPublicAddressesPass(t *testing.T) {
	for want, addresses := range map[error]string{
		nil: `1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
			2606:4700::1111 ::ffff:1.1.1.1 64:ff9b::1.1.1.1 2002:101:101::`,
		ErrNotPublic: `127.0.0.1 127.255.0.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.0.1 100.64.0.1 100.127.255.255
			0.0.0.0 0.1.2.3 224.0.0.1 239.1.1.1 240.0.0.1 255.255.255.255 192.0.0.8 198.18.0.1
			:: ::1 fe80::1 fe80::1%eth0 fc00::1 fd12::1 fec0::1 ff02::1 ff0e::1 ::127.0.0.1 ::ffff:0:10.0.0.1
			::ffff:127.0.0.1 64:ff9b::10.0.0.1 64:ff9b::10.0.0.1%eth0 64:ff9b:1::1.1.1.1 2002:7f00:1:: 2001::1 2001:db8::1`,
	} {
		for text := range strings.FieldsSeq(addresses) {
			if got := (Rule{}).Check("https", netip.MustParseAddr(text)); !errors.Is(got, want) {
				t.Errorf("Check(%s) = %v, want %v", text, got, want)
			}
		}
	}
}

func TestIPv6FormsFareAsTheirIPv4Address(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := rapid.SampledFrom([]byte{0, 1, 10, 100, 127, 169, 172, 192, 198, 224}).Draw(t, "first")
		v4 := [4]byte{first, rapid.Byte().Draw(t, "second"), rapid.Byte().Draw(t, "third"), 1}
		want := Rule{}.Check("https", netip.AddrFrom4(v4))
		for prefix, at := range map[string]int{"::ffff:0:0": 12, "64:ff9b::": 12, "2002::1": 2} {
			form := netip.MustParseAddr(prefix).As16()
			copy(form[at:], v4[:])
			if got := (Rule{}).Check("https", netip.AddrFrom16(form)); !errors.Is(got, want) {
				t.Fatalf("%v gives %v, but %v gives %v", netip.AddrFrom16(form), got, v4, want)
			}
		}
	})
}

func TestCheckURL(t *testing.T) {
	for _, tt := range []struct {
		rule      Rule
		url, want string
	}{
		{Rule{}, "https://example.com:8443/a?b=c", ""},
		{Rule{}, "https://1.1.1.1/", ""},
		{Rule{}, "http://example.com/", "plain http"},
		{Rule{}, "https://127.0.0.1/", "not public"},
		{Rule{}, "https://[::ffff:10.0.0.1]/", "not public"},
		{Rule{}, "https://LOCALHOST./", "not public"},
		{Rule{}, "https://app.localhost/", "not public"},
		{Rule{}, "https://2130706433/", "usual form"},
		{Rule{}, "https://127.1/", "usual form"},
		{Rule{}, "https://0x7f000001/", "usual form"},
		{Rule{}, "https://user:password@example.com/", "password"},
		{Rule{}, "https://example.com:70000/", "port"},
		{Rule{}, "ftp://example.com/", "not a URL"},
		{Rule{}, "example.com", "not a URL"},
		{Rule{}, "", "not a URL"},
		{Rule{}, "https://example.com/" + strings.Repeat("a", MaxURLBytes), "bytes long"},
		{loopback, "http://127.0.0.1:8080/", ""},
		{loopback, "http://[::ffff:127.0.0.1]/", ""},
		{loopback, "http://localhost:8080/", ""},
		{loopback, "http://backend:8080/", ""},
		{loopback, "http://1.1.1.1/", "plain http"},
		{loopback, "https://10.0.0.1/", "not public"},
	} {
		err := tt.rule.CheckURL(tt.url)
		if (err == nil) != (tt.want == "") || (err != nil && !strings.Contains(err.Error(), tt.want)) {
			t.Errorf("allowing %v, CheckURL(%.50q) = %v, want %q", tt.rule.Allowed, tt.url, err, tt.want)
		}
	}
}

func get(ctx context.Context, rule Rule, url string) (status int, _ error) {
	client := rule.Client()
	defer client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = ReadBody(response, 100)
	return response.StatusCode, err
}

func TestClient(t *testing.T) {
	var reached atomic.Int64
	routes := http.NewServeMux()
	routes.HandleFunc("/", func(http.ResponseWriter, *http.Request) { reached.Add(1) })
	routes.Handle("/moved", http.RedirectHandler("/", http.StatusFound))
	routes.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 101)) })
	server := httptest.NewServer(routes)
	defer server.Close()

	byName, secure := strings.Replace(server.URL, "127.0.0.1", "localhost", 1), strings.Replace(server.URL, "http", "https", 1)
	for _, url := range []string{server.URL, byName, secure} {
		if _, err := get(t.Context(), Rule{}, url+"/secret"); !errors.Is(err, ErrNotPublic) || Explain(err) != ErrNotPublic.Error() {
			t.Errorf("by default, %s gives %v", url, err)
		}
	}
	if status, err := get(t.Context(), loopback, server.URL+"/moved"); status != http.StatusFound {
		t.Errorf("a redirect gives %d, %v", status, err)
	}
	if n := reached.Load(); n != 0 {
		t.Fatalf("the server was reached %d times", n)
	}
	if _, err := get(t.Context(), loopback, server.URL+"/large"); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a large body gives %v", err)
	}
	if _, err := get(t.Context(), loopback, byName); err != nil || reached.Load() != 1 {
		t.Errorf("an allowed network gives %v", err)
	}
	if loopback.transport("https").Proxy != nil {
		t.Error("a proxy would be dialled in place of the address")
	}
}
