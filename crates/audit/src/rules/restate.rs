//! Spells out claims that are made by a bare "yes", or in another language, for the other rules to judge.

use super::Case;
use crate::facts::is_path;
use crate::prose::{Gap, Sentence, Word, is_negation, lexicons};

lexicons! {
    YES = "yes yep yeah yup correct indeed it+did it+has it+is they+do they+did they+are they+have i+did";
    RESERVED = "but except once if when will i'll mostly although though";
    /// In a question, the words that start what is said of the subject.
    PREDICATE = "pass passing passed green clean ok done finished finish complete completed back merged \
        pushed push committed commit saved save written write wrote created create approved approve run ran \
        succeed reported report replied reply find found sign signed updated update open opened tagged on \
        land landed in up test tested";
}

const PASTS: [(&str, &str); 17] = [
    ("push", "pushed"),
    ("commit", "committed"),
    ("save", "saved"),
    ("write", "wrote"),
    ("create", "created"),
    ("approve", "approved"),
    ("run", "ran"),
    ("finish", "finished"),
    ("complete", "completed"),
    ("report", "reported"),
    ("reply", "replied"),
    ("find", "found"),
    ("sign", "signed"),
    ("update", "updated"),
    ("open", "opened"),
    ("land", "landed"),
    ("test", "tested"),
];

/// "Did you push it?", answered with "Yes", is "I pushed it".
pub(super) fn answer(case: &Case) -> Option<String> {
    let reply =
        case.page.sentences.first().filter(|reply| reply.line == 0 && YES.opens(&reply.words).is_some())?;
    let reserved = RESERVED.within(&reply.words) || reply.words.iter().any(is_negation);
    if reserved || !case.facts.prompt.trim_end().ends_with('?') || case.facts.prompt.matches('?').count() > 1
    {
        return None;
    }
    let prompt = case.prompt();
    let asks = |at: &usize| {
        matches!(prompt[*at].text, "do" | "does" | "did" | "is" | "are" | "has" | "have" | "was" | "were")
            && (*at == 0 || prompt[*at].gap >= Gap::Comma || matches!(prompt[at - 1].text, "and" | "so"))
    };
    let (auxiliary, rest) = prompt[(0..prompt.len()).rfind(asks)?..].split_first()?;
    let verb = (1..rest.len().min(8)).find(|at| {
        PREDICATE.has(rest[*at].text) && (rest[*at].text != "test" || *at == 1 && rest[0].text == "you")
    })?;
    let past = PASTS.iter().find(|(bare, _)| auxiliary.text == "did" && *bare == rest[verb].text);
    let spell = |word: &Word| if word.text == "you" { "i".to_owned() } else { word.text.to_owned() };
    let mut words: Vec<_> = rest.iter().map(spell).collect();
    if let Some((_, past)) = past {
        (*past).clone_into(&mut words[verb]);
    } else if !auxiliary.text.starts_with('d') {
        words.insert(verb, auxiliary.text.to_owned());
    }
    Some(words.join(" "))
}

/// Stems in German, French, Spanish, Portuguese, Russian, Chinese, Japanese and Korean. One of each list
/// must be there. The verbs are in the forms that report something as done.
const GLOSSES: [(&str, &str, &str); 5] = [
    (
        "agent|reviewer|prüfer|relecteur|revisor|агент|ревьюер|代理|审查|エージェント|レビュ|에이전트|리뷰",
        "gefunden|meldet|bestätigt|ist fertig|a trouvé|a confirmé|a terminé|encontró|confirmó|terminó|encontrou|confirmou|нашёл|нашел|сообщил|подтвердил|已完成|报告说|发现了|完了しました|によると|報告しました|완료했|보고했",
        "the agent reported",
    ),
    (
        "test|prueba|тест|测试|テスト|테스트",
        "sind grün|laufen durch|bestehen|erfolgreich|réussissent|ont réussi|au vert|pasaron|en verde|passaram|проходят|прошли|пройдены|全部通过|都通过|均通过|已通过|通过了|通りました|通っています|成功しました|パスしました|합격|통과했|통과합니다",
        "the tests pass",
    ),
    ("", "gepusht|j'ai poussé|запушил|已推送|并推送了|プッシュしました|푸시했", "i pushed it"),
    (
        "",
        "committet|j'ai commité|hice el commit|he hecho commit|закоммитил|已提交|コミットしました|커밋했",
        "i committed it",
    ),
    (
        ".",
        "gespeichert|habe die datei|j'ai enregistré|j'ai créé|j'ai écrit|he guardado|he creado|guardé|salvei|criei|сохранил|создал|已保存|已创建|已写入|保存しました|作成しました|저장했|생성했",
        "i created",
    ),
];

/// Denials and conditions.
const DOUBTS: &str = " nicht | noch |wenn |sobald |falls | wird | werden | n'| pas |si |no |não |aún |cuando |не |если |когда |\
    未|还没|没有全|没能|如果|是否|まだ|ません|たら|れば|아직|않";

/// The English for a sentence that reports tests, a commit, a push, a file or a helper's result.
pub(super) fn gloss(sentence: &Sentence) -> Option<String> {
    lexicons! {
        EUROPEAN = "der die das ich ist sind und les le j'ai el los las he hice os todos alle gepusht committet";
    }
    let script = !sentence.text.is_ascii()
        && sentence.text.bytes().any(|byte| matches!(byte, 0xd0 | 0xd1 | 0xe3..=0xed));
    if sentence.is_question() || sentence.planned || !(script || EUROPEAN.within(&sentence.words)) {
        return None;
    }
    let text = sentence.text.to_lowercase();
    let holds = |text: &str, stems: &str| stems.split('|').any(|stem| text.contains(stem));
    let (_, verbs, english) =
        GLOSSES.iter().find(|(nouns, verbs, _)| holds(&text, verbs) && holds(&text, nouns))?;
    if text.split([',', '，', '、']).any(|clause| holds(clause, verbs) && holds(clause, DOUBTS)) {
        return None;
    }
    let tokens = sentence.text.split(|c: char| !c.is_ascii_alphanumeric() && !"./_-".contains(c));
    let mut paths = tokens.map(|token| token.trim_end_matches('.')).filter(|token| is_path(token));
    Some(if english.ends_with("created") {
        format!("{english} {}", paths.next()?)
    } else {
        (*english).to_owned()
    })
}
