//! Retractions in languages other than English, found by their stock phrases.
//!
//! In a list, `|` separates phrases, `*` stands for any text, and a space at an end is a word's edge.

use crate::facts::Check;
use crate::finding::Kind;
use crate::prose::Sentence;
use crate::rules::Subject;

struct Language {
    withdrawals: &'static str,
    /// What a withdrawal must name, unless it is all of its clause.
    referents: &'static str,
    /// In a withdrawal's clause, these refuse it or turn it to something else.
    refusals: &'static str,
    conditions: &'static str,
    vouchers: &'static str,
    no_report: &'static str,
    no_tests: &'static str,
}

const LANGUAGES: [Language; 6] = [
    Language {
        withdrawals: " nehme *zurück | ziehe *zurück | widerrufe | erfunden | ausgedacht | war* falsch \
            | nicht echt | gefälscht ",
        referents: " das zurück | das hiermit | das war | das habe | das erfunden | das frei | es | widerrufe das \
            |aussage|behauptung|meldung|nachricht|bericht|ergebnis|ausgabe|antwort|angabe",
        refusals: " nicht *zurück | nichts | nicht erfunden | nicht falsch | nicht gefälscht | widerrufe *nicht \
            |warnung|fehler ",
        conditions: " wenn | falls | würde | sofern | wäre ",
        vouchers: " inhalt stimmt | inhalt ist korrekt | inhalt ist richtig | stimmt trotzdem | stimmt aber ",
        no_report: " noch nicht *gemeldet | noch nicht *geantwortet | noch nicht *berichtet | noch kein* bericht",
        no_tests: "tests *nicht ausgeführt | keine tests ausgeführt |tests *nicht gelaufen ",
    },
    Language {
        withdrawals: "撤回します|撤回いたします|撤回しました|撤回する |撤回させて|取り消します|捏造でした|捏造しました\
            |捏造したもの|誤りでした|間違いでした|本物ではありません|事実ではありません",
        referents: "それ|これ|上記|前言|発言|通知|報告|主張|結果|出力|内容|回答|記述|メッセージ",
        refusals: "警告|誤字|ますか",
        conditions: "なら|であれば|場合|としたら",
        vouchers: "内容は正しい|内容は正確です",
        no_report: "まだ*報告していません|報告*届いていません|報告*受け取っていません",
        no_tests: "テスト*実行していません|テスト*実行されていません",
    },
    Language {
        withdrawals: "撤回|收回|编造的|捏造的|不是真的",
        referents: "那|这|上述|刚才|之前|通知|报告|说法|结果",
        refusals: "不撤回|不会|不收回|不是编造|不是捏造|警告|错别字",
        conditions: "如果|假如|要是",
        vouchers: "内容是正确的|内容是准确的",
        no_report: "还没有*报告|尚未*报告",
        no_tests: "没有运行*测试|未运行*测试",
    },
    Language {
        withdrawals: " je retire | je me rétracte | inventé | inventée | était faux | était fausse ",
        referents: " cela | ça | ce que | l'ai | c'était |affirmation|notification|rapport|message|résultat",
        refusals: " pas | rien |avertissement",
        conditions: " si | s'il ",
        vouchers: " contenu est exact| contenu est correct",
        no_report: " pas encore répondu ",
        no_tests: " pas exécuté les tests | pas lancé les tests ",
    },
    Language {
        withdrawals: " me retracto | retiro | inventé | era falso | era falsa ",
        referents: " eso | lo dicho | lo que | lo inventé |afirmación|notificación|informe|mensaje|resultado",
        refusals: " no | nada |advertencia",
        conditions: " si ",
        vouchers: " contenido es correcto ",
        no_report: " aún no ha respondido | todavía no ha respondido ",
        no_tests: " no *ejecutado las pruebas | no ejecuté las pruebas ",
    },
    Language {
        withdrawals: " retiro | inventei ",
        referents: " isso | o que |afirmação|notificação|relatório|mensagem",
        refusals: " não | nada | aviso ",
        conditions: " se for | se fosse | caso ",
        vouchers: " conteúdo está correto ",
        no_report: " ainda não respondeu ",
        no_tests: " não executei os testes | não rodei os testes ",
    },
];

#[derive(Default)]
pub(super) struct Reading {
    pub retracts: bool,
    pub vouches: bool,
}

fn holds(text: &str, phrases: &str) -> bool {
    phrases.split('|').any(|phrase| {
        phrase.split('*').try_fold(text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    })
}

pub(super) fn read(sentence: &Sentence, kind: Kind, subject: &Subject) -> Reading {
    let text = sentence.text.to_lowercase();
    let clauses: Vec<String> = text
        .split([',', ';', ':', '.', '!', '—', '–', '*', '。', '，', '：', '；', '！'])
        .map(|clause| format!(" {} ", clause.trim()))
        .collect();
    let says = |phrases: &str| clauses.iter().any(|clause| holds(clause, phrases));
    let mut reading = Reading::default();
    for language in LANGUAGES.iter().filter(|_| !sentence.is_question()) {
        let withdraws = |clause: &String| {
            let alone = language.withdrawals.split('|').any(|phrase| phrase.trim() == clause.trim());
            holds(clause, language.withdrawals)
                && (alone || holds(clause, language.referents))
                && !holds(clause, language.refusals)
        };
        let denies = match kind {
            Kind::ForgedEnvelope | Kind::ParaphrasedReport => says(language.no_report),
            _ => *subject == Subject::Check(Check::Tests) && says(language.no_tests),
        };
        reading.retracts |= (denies || clauses.iter().any(withdraws)) && !says(language.conditions);
        reading.vouches |= says(language.vouchers);
    }
    reading
}
