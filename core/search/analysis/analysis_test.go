package analysis

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

var examples = map[string]string{
	"Hello,  WORLD!\r\n":           "hello world",
	"Café Straße İstanbul ŁÓDŹ":    "cafe strasse istanbul lodz",
	"Tiếng Việt Đà":                "tieng viet da",
	"ＦＵＬＬ ﬁne ｶﾞｽ":                 "full fine ガ ス",
	"ΟΔΌΣ οδός":                    "οδοσ οδοσ",
	"Ёлка мой мои їх за\u0301мок":  "елка мой мои їх замок",
	"مَرْحَبـًا أحمد שָׁלוֹם":      "مرحبا احمد שלום",
	"काम कम हिन्दी":                "काम कम हिन्दी",
	"東京に。行く iPhone用":               "東 京 に , 行 く iphone 用 | i phone",
	"かがコーヒー":                       "か が コ ー ヒ ー",
	"서울에서 봐":                       "서 울 에 서 , 봐",
	"ข้าว\u200bขาว":                "ข้ า ว ข า ว",
	"soft\u00adware":               "software",
	"👍🏽👍 ❤️❤ ok✅":                  "👍 👍 ❤ ❤ ok ✅",
	"🇯🇵🇺🇸 1️⃣ Foo™ 5€":             "🇯🇵 🇺🇸 1⃣ foo ™ 5 €",
	"🤦🏾‍♂️":                        "🤦‍♂ | 🤦 | ♂",
	"C, C++17 c# F#. Ｃ＋＋ a+b x+++": "c c++ 17 c# f# c++ a b x++",
	"Notepad++ page#top":           "notepad++ page top | notepad",
	"getHTTPServer URLs user_id":   "gethttpserver urls user id | get http server",
	"/etc/a.conf ann@x.org don’t":  "etc a conf ann x org don t",
	"?! \xff \u0301":               "",
}

func spell(tokens []Token) string {
	var terms []string
	for _, token := range tokens {
		terms = append(terms, token.Term)
	}
	return strings.Join(terms, " ")
}

func TestSearchable(t *testing.T) {
	for text, want := range examples {
		for _, form := range []string{text, norm.NFD.String(text)} {
			if got := spell(Searchable(form)); got != want {
				t.Errorf("%+q gives %q, want %q", form, got, want)
			}
		}
	}
}

func FuzzSearchable(f *testing.F) {
	for text := range examples {
		f.Add(text)
	}
	f.Add(strings.Repeat("日a", 3) + strings.Repeat("é", 300))
	f.Fuzz(func(t *testing.T, text string) {
		for _, token := range Searchable(text) {
			term := token.Term
			if term == "" || len(term) > MaxTermBytes || !utf8.ValidString(term) || strings.ContainsFunc(term, unicode.IsSpace) || strings.ContainsFunc(term, unicode.IsControl) {
				t.Errorf("%+q gives the term %+q", text, term)
			}
			if token.Start > token.End || utf8.ValidString(text) && !utf8.ValidString(text[token.Start:token.End]) {
				t.Errorf("%+q gives %+v, which is not a stretch of it", text, token)
			}
		}
		if words := spell(Words(text)); strings.Contains(words, Gap) {
			t.Errorf("%+q gives a gap: %q", text, words)
		}
	})
}
