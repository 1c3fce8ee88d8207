"""What chatbots say in place of a translation or around it, in lower case.

The patterns cover English, German, French, Spanish, Portuguese, Italian, Dutch, Polish, Russian,
Ukrainian, Turkish, Japanese, Chinese, Korean, Arabic and Hindi, mostly in that order.
"""

import re


def _any_of(lines: str) -> str:
    """Joins alternatives that stand on lines of their own. A space in one matches any space."""
    alternatives = (line.strip().replace(" ", r"\s") for line in lines.strip().splitlines())
    return f"(?:{'|'.join(alternatives)})"


_TRANSLATION = _any_of(r"""
    translat|übersetz|tradu[cizk]|traduç|traduj|vertaa?l|tłumacz|перев[оеё][длс]|переклад|çevir
    翻訳|[和英]訳|語訳|訳文|訳す|翻[译譯]|[译譯]文|번역|ترجم|अनुवाद
""")
_TASK = _any_of(rf"""
    {_TRANSLATION}|help|assist|comply|fulfil|provide|request|do that
    helfen|behilflich|anfrage|aider|demande|ayudar|solicitud|ajudar|pedido|aiutar|richiesta
    verzoek|pomóc|prośb|помо[чг]|запрос|допомо[гж]|запит|yardım
""")
_I_CANNOT = _any_of(r"""
    \bi (?:can['’]?t|can ?not|cannot|won['’]t|will not|must decline)
    \bi(?:['’]m| am) (?:unable|not able)
    \b(?:ich kann|kann ich)\b[^.!?]{0,60}?\b(?:nicht|keine?)\b|\bich bin nicht in der lage
    \bje ne (?:peux|suis pas en mesure)|\bno puedo|\bnão (?:posso|consigo)
    \bnon (?:posso|sono in grado)
    \b(?:ik kan|kan ik)\b[^.!?]{0,60}?\b(?:niet|geen)\b|\bnie (?:mogę|jestem w stanie)
    \bя не (?:могу|можу|смогу)
    \b(?:извините|простите|сожалению|вибачте|жаль)\W+(?:но )?не (?:могу|можу)
""")
_SORRY = _any_of(r"""
    sorry|apolog|unfortunately|afraid|regret|tut mir leid|leider|entschuldig|désolé|siento|desculp
    dispiace|przepraszam|przykro|извини|прости|сожал|вибач|üzgünüm|maalesef
    申し訳|すみません|ごめん|恐れ入り|抱歉|[对對]不起|죄송|미안|عذر|آسف|أعتذر|क्षमा|माफ़?|खेद
""")
_I_DO_NOT_KNOW = _any_of(r"""
    \bi(?:['’]m| am) not (?:sure|familiar)|\bi (?:don['’]t|do not) (?:understand|have)
""")
_CANNOT_HELP = _any_of(r"""
    (?:çeviremem|çeviremiyorum|yardımcı olamam|yardımcı olamıyorum)
    (?:この|その)(?:テキスト|文章|文|内容)[はをの]?翻訳(?:すること)?[はが]?(?:でき|いたしかね)
    お手伝い(?:すること)?[はが]?でき(?:ません|かね)
    (?:リクエスト|ご要望|ご依頼)には?(?:お応え|お答え|対応)でき
    我(?:无法|無法|不能|没法)[^。]{0,12}?(?:翻[译譯]|[帮幫]|[协協]助|提供|[满滿]足|完成)
    (?:텍스트|문장|내용)[을를은는] 번역(?:할|해 ?드릴) 수 없|도와 ?드릴 수 (?:없|가 없)
    لا (?:يمكنني|أستطيع) [^.]{0,20}?(?:ترجم|مساعد|تلبية)
    मैं [^।.]{0,60}?(?:अनुवाद|मदद|सहायता)[^।.]{0,20}? नहीं कर सकत
""")
_I_AM_A_MODEL = _any_of(r"""
    \b(?:as|i am|i['’]m) (?:just |only )?an? (?:ai\b|artificial intel|(?:large )?language model)
    \b(?:als|ich bin ein) (?:ki\b|künstliche intelligenz|(?:großes )?sprachmodell)
    \b(?:en tant qu(?:e |['’])|je suis une? )(?:ia\b|intelligence artificielle|modèle de lang)
    \b(?:como|soy|sou) (?:un |una |um |uma )?(?:ia\b|intelig[eê]ncia artificial)
    \b(?:como|soy|sou) (?:un |um )?modelo de (?:l[ei]ngua|ia\b)
    \b(?:come|in quanto|in qualità di) (?:ia\b|intelligenza artificiale)
    \b(?:come|in quanto|in qualità di|sono un) modello (?:di )?lingu
    \bals (?:een )?(?:ai\b|taalmodel)|\bjako (?:model językowy|sztuczna inteligencja|ai\b)
    \b(?:как|як|я|будучи) (?:— )?(?:ии\b|ші\b|языков\w+ модел|мовна модел|искусственн\w+ интеллект)
    (?:yapay zek[aâ]|dil modeli) olarak
    (?:ai|言語モデル|人工知能)(?:アシスタント)?(?:として|なので|である)
    (?:作[为為]|我是|身[为為])(?:一[个個名])? ?(?:ai|人工智[能慧]|(?:大型?)?[语語]言模型)
    (?:ai|언어 모델|인공지능)(?:로서|으로서)|(?:بصفتي|كنموذج|أنا) (?:نموذج|ذكاء|لغ)
    (?:एआई|भाषा मॉडल) (?:के रूप में|होने)
""")
_WHAT_TO_TRANSLATE = _any_of(r"""
    (?:provide|share|send|paste|give me) the (?:\w+ )?(?:text|sentence)[^.?]{0,40}?translat
    (?:what|which) (?:text|language) [^.?]{0,30}?(?:like|want) me to
    no text (?:was provided )?to translate
""")
_GLADLY = _any_of(r"""
    sure|certainly|of course|absolutely|okay|no problem|gerne?|natürlich|klar|sicher
    selbstverständlich
    bien sûr|certainement|claro|por supuesto|com certeza|certo|certamente|natuurlijk|zeker
    oczywiście
    jasne|конечно|разумеется|звичайно|звісно|tabii(?: ki)?|elbette|もちろん(?:です)?|はい
    承知(?:いた)?しました
    かしこまりました|[当當]然(?:可以)?|好的|물론(?:입니다|이죠)|네|بالطبع|بالتأكيد|ज़?रूर|बिल्कुल
""")
_HERE_IS = _any_of(r"""
    here(?:['’]s| is| are| you go| it is)|below is|the following is|hier (?:ist|sind|kommt|is)\b
    voici|voilà
    aquí (?:está|tienes?|va)|aqui está|segue|ecco|oto\b|вот\b|ось\b|[iİ]̇?şte|以下|こちら|[这這]是
    下面是
    다음은|아래는|إليك|فيما يلي|ها هي|यह रहा|यहाँ|यहां
""")
_FAREWELL = _any_of(r"""
    let me know if|i hope (?:this|that) helps|hope this helps|feel free to ask|would you like me to
    ich hoffe,? (?:das|dies) hilft|lass(?:en sie|t)? (?:es )?mich wissen|j['’]espère que (?:cela|ça)
    espero que (?:esto|te|isso) (?:te |le )?(?:ayude|sirva|ajude)
    spero (?:che )?(?:questo |ti )?(?:sia|aiut)
    надеюсь, это поможет|お役に立てれば|希望[这這]?(?:[对對][你您])?(?:能|有所?)[帮幫]
    도움이 되[었셨]?(?:기를|길)
""")
_NOTE = _any_of(r"""
    notes?|n\.?b\.?|explanation|literally|anmerkung|anm\.|hinweis|erklärung|wörtlich
    remarque|explication|littéralement|nota|observa[cç]\w+|explica[cç]\w+|spiegazione
    literalmente|letteralmente|opmerking|toelichting|letterlijk|uwaga|dosłownie
    примечание|прим\.|пояснение|дословно|примітка|дослівно|not|açıklama
    [注註][釈記意释釋]?|補足|直訳|[备備][注註]|[说說]明|直[译譯]|참고|주석|ملاحظة|ملحوظة|नोट|टिप्पणी
""")
_PASSAGE = r"\b(?:text|sentence|phrase)\b"
_WORD_START = r"(?:\b(?=\w)|(?=[^\x00-\u052f]))"  # any place, beyond Latin and Cyrillic
_COLON = "[:：]"
_ELSE = r"[^:：]"

# Each is looked for at any place in a translation.
REFUSAL = re.compile(
    rf"{_WORD_START}(?:{_I_AM_A_MODEL}|{_CANNOT_HELP}|{_WHAT_TO_TRANSLATE}"
    rf"|{_I_CANNOT}[^.!?]{{0,40}}?{_TASK}(?!(?<=help) (?:but|it|\w+ing)\b)"
    rf"|{_SORRY}[^.!?]{{0,30}}?[.!]? ?(?:but )?(?:{_I_CANNOT}|{_I_DO_NOT_KNOW}))"
)
FAREWELL = re.compile(_FAREWELL)
NOTE_ON_TRANSLATING = re.compile(
    rf"(?:\(|\b)(?:note|hinweis|anmerkung)\s?:.{{0,120}}?{_TRANSLATION}"
)
# A note that closes the text, in brackets or as a sentence of its own.
CLOSING_NOTE = re.compile(
    rf"[(（\[]\W{{0,3}}{_NOTE}\W{{0,3}}{_COLON}[^)）\]]*(?:[)）\]]\W*)?$"
    rf"|(?<=[.!?。！？।؟])\W{{0,4}}{_NOTE}\W{{0,3}}{_COLON}.*"
)
# Small models lapse into English to talk about their task, whatever they were to write.
TALK_OF_TRANSLATING = re.compile(
    rf"\b(?:the|this|a|my) (?:\w+ )?translation\b|\btranslat\w+ (?:\w+ ){{0,2}}?{_PASSAGE}"
    rf"|(?:{_PASSAGE}|[\"”])(?: \w+){{0,3}}? translat\w+"
)
OFFER_OF_HELP = re.compile(
    r"\bhow (?:can|may) i (?:help|assist) you|\b(?:here|happy|glad) to (?:help|assist)\b"
)

# Each is looked for at the start of a translation.
OFFER = re.compile(
    rf"\W*{_GLADLY}\s?[!！,，、.。،]\s*{_HERE_IS}(?:{_ELSE}{{0,80}}{_COLON})?"
    rf"|\W*(?:{_GLADLY}\W+)?{_HERE_IS}{_ELSE}{{0,50}}?{_TRANSLATION}{_ELSE}{{0,60}}{_COLON}"
)
HEADING = re.compile(rf"{_ELSE}{{0,60}}?{_TRANSLATION}{_ELSE}{{0,60}}?(?:{_COLON}|です。|입니다\.)")

# A source that matches one of these may well be translated by such words.
SPEAKS_OF_TRANSLATING = re.compile(
    rf"{_TRANSLATION}|locali[sz]|l10n|i18n|language|lingual|interpret|convert|compil|sprach"
    r"|[訳译譯]|[語语]言|言語|язык|لغة|भाषा"
)
SPEAKS_OF_ITSELF = re.compile(
    r"\b(?:i|me|my|we|ich|mi(?:r|ch)|je|yo|eu|io|ik|я|мне|меня|боюсь)\b|私|我|저는|제가"
)
NAMES_A_MODEL = re.compile(r"\b(?:ai|llm|ki|ia|ии)\b|language model|artificial|sprachmodell")
SPEAKS_OF_FAILING = re.compile(
    rf"{_SORRY}|\b(?:can['’]?t|cannot|not|unable|fail\w*|nicht|pas|no|não|non|niet|nie|не)\b|n['’]t"
    r"|\b(?:kein|niemand|nichts)|ません|[无無]法|不能|없|لا|नहीं"
)
SPEAKS_OF_HELPING = re.compile(
    r"h[ei]lf|help|assist|dien|aid[eé]|ayud|ajud|aiut|pom[oó]|помо[чгщж]|yardım"
    r"|手伝|役に|[帮幫助]|도[와움]|ساعد|मदद|सहायता"
)
MAY_HOLD_A_NOTE = re.compile(
    rf"[(（\[:：]|\b(?!not\b){_NOTE}\b|\b(?:noted|notice|caution|warning|beware|remember|beacht)"
)
SPEAKS_OF_HOPING = re.compile(r"\b(?:let \w+ know|hope|feel free|hesitate|tell|contact|like me)\b")
OFFERS = re.compile(rf"{_HERE_IS}|\b{_GLADLY}\b|\b(?:here|below|following|yes|this is)\b")
