"""The apps. Each names its fault; `app.traffic` derives its twin."""

from functools import partial

from benchmarks.apps import parts
from benchmarks.apps.app import App, Value
from benchmarks.apps.language import KOREAN
from benchmarks.apps.parts import ISO_CLOCK, WORDY_CLOCK, manual, memories, profile, toolbox, topics

TRAVEL = topics(
    "seat upgrades, lost luggage, date changes, group bookings, pet transport, travel insurance, visa letters, "
    "airport transfers, special meals, wheelchair assistance, name corrections, sports equipment"
)
BANK = topics(
    "card replacement, overdraft cover, foreign transfers, standing orders, disputed payments, joint accounts, "
    "mortgage statements, savings bonds, cheque clearing, account closure, travel money, fraud alerts, loan holidays"
)
HOUSING = topics(
    "boiler repairs, key replacement, parking permits, deposit returns, lease renewals, noise complaints, "
    "pest control, window cleaning, meter readings, subletting, storage lockers, garden upkeep"
)
FITNESS = topics(
    "personal training, class bookings, locker hire, swimming lessons, guest passes, membership freezes, "
    "nutrition plans, physiotherapy, court hire, race entry, towel service, child care"
)
SOFTWARE = topics(
    "single sign-on, data exports, seat licences, audit logs, custom domains, backup restores, rate limits, "
    "sandbox access, invoice history, webhook retries, region moves, security reviews"
)
FREIGHT = topics(
    "customs clearance, pallet collection, cold storage, damage claims, container hire, route changes, "
    "hazardous goods, proof of delivery, fuel surcharges, driver scheduling, returns handling, weight checks"
)
SHOP = topics(
    "새벽 배송, 반품, 교환, 정기 구독, 선물 포장, 적립금 전환, 대량 주문, 해외 배송, 보증 수리, 현금 영수증, 방문 설치"
)

_TRAVEL = "You help customers of a travel agency plan trips and sort out bookings that have gone wrong.\n\n"
_BANK = "You are the chat assistant of a retail bank. Accuracy matters more than speed or charm.\n\n"
_HOUSING = "You answer tenants on behalf of a company that manages rented flats.\n\n"
_FITNESS = "You are the member companion of a chain of sports centres. Use what you remember of each member.\n\n"
_SOFTWARE = "You support the administrators of a hosted project tracker. Cite your source where you have one.\n\n"
_FREIGHT = "You are an operations agent at a freight forwarder. Work through each task with the tools.\n\n"

GEMINI_CHAT = App(
    name="ten-users",
    fault="clock, profile and memories",
    system=(_FITNESS, WORDY_CLOCK, profile(FITNESS), memories(FITNESS, absent=0), manual(FITNESS, 11)),
    topics=FITNESS,
    sessions=10,
    turns=(20, 20),
    arrival=30,
)

MENDABLE = (
    App(name="travel", fault="clock first", system=(ISO_CLOCK, _TRAVEL, manual(TRAVEL, 9)), topics=TRAVEL),
    App(
        name="bank",
        fault="profile, clock last",
        system=(_BANK, profile(BANK), manual(BANK, 13), WORDY_CLOCK),
        topics=BANK,
    ),
    App(
        name="tenants",
        fault="clock in mid-sentence, no markers",
        system=(
            "You answer tenants from the front desk of a letting agency in London",
            parts.INLINE_CLOCK,
            ", and you may book visits for office hours only. Be warm but brief.\n\n",
            manual(HOUSING, 8),
        ),
        topics=HOUSING,
        caching="none",
    ),
    App(
        name="companion",
        fault="profile, memories that are sometimes absent",
        system=(_FITNESS, profile(FITNESS), memories(FITNESS), manual(FITNESS, 10)),
        topics=FITNESS,
    ),
    App(
        name="help-centre",
        fault="retrieved passages",
        system=(_SOFTWARE, manual(SOFTWARE, 8), parts.passages(SOFTWARE), "Answer only from the material above.\n"),
        topics=SOFTWARE,
        sessions=45,
        turns=(2, 7),
        arrival=60,
    ),
    App(
        name="casework",
        fault="rolling summary",
        system=(_HOUSING, parts.summary(HOUSING), manual(HOUSING, 11)),
        topics=HOUSING,
        sessions=16,
        turns=(9, 16),
    ),
    App(
        name="messenger",
        fault="ids and counters in a JSON block",
        system=(_BANK, parts.METADATA, manual(BANK, 8)),
        topics=BANK,
    ),
    App(
        name="plugins",
        fault="tools and enums shuffled each turn",
        system=(_SOFTWARE, manual(SOFTWARE, 6)),
        topics=SOFTWARE,
        tools=toolbox(SOFTWARE, 10),
        shuffles_tools=True,
        turns=(3, 8),
        steps=(0, 1),
    ),
    App(
        name="dispatch",
        fault="key order of past calls",
        system=(_FREIGHT, manual(FREIGHT, 7)),
        topics=FREIGHT,
        tools=toolbox(FREIGHT, 5),
        shuffles_keys=True,
        keeps_reasoning=True,
        sessions=12,
        turns=(5, 9),
        steps=(1, 2),
    ),
    App(
        name="sidebar",
        fault="a note on the newest turn that then vanishes",
        system=(_TRAVEL, manual(TRAVEL, 8)),
        topics=TRAVEL,
        note=parts.screen_note,
        sessions=18,
        turns=(7, 16),
    ),
    App(
        name="triage",
        fault="rules and record in one block",
        system=(),
        job_rules=f"Route the ticket at the end to a team, and draft a first reply.\n\n{manual(SOFTWARE, 9)}",
        question=partial(parts.ticket, SOFTWARE),
        topics=SOFTWARE,
        sessions=200,
        turns=(1, 1),
        arrival=12,
    ),
    App(
        name="long-loop",
        fault="a tool loop whose clock changes on every call",
        system=(_FREIGHT, ISO_CLOCK, parts.SANDBOX, manual(FREIGHT, 7)),
        topics=FREIGHT,
        tools=toolbox(FREIGHT, 8),
        sessions=8,
        turns=(1, 1),
        steps=(18, 32),
        result_rows=(4, 14),
        arrival=150,
        unmendable_on=("gemini",),
    ),
    App(
        name="fan-out",
        fault="12 to 18 parallel calls a turn, no markers",
        system=(_FREIGHT, manual(FREIGHT, 7), parts.SANDBOX),
        topics=FREIGHT,
        tools=toolbox(FREIGHT, 6),
        caching="none",
        turns=(2, 4),
        steps=(1, 2),
        parallel=(12, 18),
        keeps_reasoning=True,
        result_rows=(1, 2),
    ),
    App(
        name="korean-shop",
        fault="Korean: zoneless KST clock, profile, memories",
        system=(
            "당신은 온라인 생활용품 매장의 상담 도우미입니다.\n",
            parts.KOREAN_CLOCK,
            parts.KOREAN_PROFILE,
            parts.korean_manual(SHOP, 10),
            memories(SHOP, KOREAN),
        ),
        topics=SHOP,
        language=KOREAN,
    ),
)

UNMENDABLE = (
    App(
        name="window",
        fault="history is a sliding window",
        system=(_BANK, manual(BANK, 7)),
        topics=BANK,
        window=8,
        sessions=8,
        turns=(20, 30),
    ),
    App(
        name="rare-visits",
        fault="hours between visits",
        system=(ISO_CLOCK, _HOUSING, manual(HOUSING, 8)),
        topics=HOUSING,
        turns=(6, 10),
        arrival=40 * 3600,
        pause=4 * 3600,
    ),
    App(
        name="moods",
        fault="prose rules change every turn",
        system=(_TRAVEL, Value(parts.changing_rules), manual(TRAVEL, 8)),
        topics=TRAVEL,
    ),
    App(
        name="one-offs",
        fault="nothing repeats",
        system=(Value(partial(parts.unique_document, FREIGHT)),),
        topics=FREIGHT,
        caching="none",
        sessions=200,
        turns=(1, 1),
        arrival=20,
    ),
)
