"""Classic training, ranking and queries in plain Python: slow, obvious, and sharing no code with the product."""

import math
import struct
from collections import Counter, defaultdict
from datetime import datetime
from fractions import Fraction

WORD = 2**64


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def millis(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def mix(word):
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB % WORD
    return word ^ word >> 31


def hash_text(text):
    data = text.encode()
    if len(data) <= 10:
        key, rest = int.from_bytes(data[4:], "little") << 16 | len(data), int.from_bytes(data[:4], "little")
    else:
        state = mix(int.from_bytes(data[-8:], "little"))
        for start in range(0, len(data) - 8, 8):
            state = mix((state + int.from_bytes(data[start : start + 8], "little")) % WORD)
        key, rest = state << 16 | 15, len(data)
    return mix((key + rest * 0x9E3779B97F4A7C15) % WORD)


def draw(seed, user, indicator, target):
    salted = (hash_text(user) + seed * 0x9E3779B97F4A7C15) % WORD
    return (mix(salted ^ hash_text(f"{indicator}\0{target}")) >> 11) / 2**53


def llr(k11, k12, k21, k22):
    def entropy(*counts):
        return sum(counts) * math.log(sum(counts)) - sum(x * math.log(x) for x in counts if x)

    return max(0, 2 * (entropy(k11 + k12, k21 + k22) + entropy(k11 + k21, k12 + k22) - entropy(k11, k12, k21, k22)))


def strongest(users_of_item, users_of_target, everyone, k, min_llr=0, own=None):
    """The k best targets of one item, with their LLR."""
    found = {}
    for target, others in users_of_target.items():
        k11 = len(users_of_item & others)
        k12, k21 = len(users_of_item) - k11, len(others) - k11
        k22 = everyone - k11 - k12 - k21
        if k11 and target != own and k11 * k22 != k12 * k21 and llr(k11, k12, k21, k22) >= min_llr:
            found[target] = llr(k11, k12, k21, k22)
    return {target: found[target] for target in sorted(found, key=lambda each: (-single(found[each]), each))[:k]}


class Reference:
    """`events` are (user, event, target, milliseconds); `properties` map an item to its names and values."""

    def __init__(self, events, properties, settings):
        self.events, self.properties, self.settings = events, properties, settings
        self.indicators = settings["indicators"]
        self.primary = self.indicators[0]["name"]
        self.names = {each["name"]: {each["name"], *each.get("aliases", [])} for each in self.indicators}
        self.ranks = [self.rank(ranking) for ranking in settings.get("rankings", [{"type": "popular"}])]
        bought = {target for _, event, target, _ in events if event in self.names[self.primary]}
        self.items = bought | set(properties) | {item for ranks in self.ranks for item in ranks}
        self.links = self.train()

    def train(self):
        purchases = Counter(user for user, event, _, _ in self.events if event in self.names[self.primary])
        users = {user for user, count in purchases.items() if count >= self.settings.get("minEventsPerUser", 1)}
        self.training_users, self.sampled_out = len(users), 0
        matrices = {name: self.matrix(name, users) for name in self.names}
        return {
            each["name"]: {
                item: strongest(
                    matrices[self.primary].get(item, set()),
                    matrices[each["name"]],
                    len(users),
                    each.get("maxCorrelatorsPerItem", 50),
                    each.get("minLLR", 0),
                    own=item if each["name"] == self.primary else None,
                )
                for item in self.items
            }
            for each in self.indicators
        }

    def matrix(self, name, users):
        cells = {
            (user, target) for user, event, target, _ in self.events if event in self.names[name] and user in users
        }
        rows, columns = Counter(user for user, _ in cells), Counter(target for _, target in cells)
        cap, users_of = self.settings.get("maxEventsPerEventType", 500), defaultdict(set)
        for user, target in cells:
            if draw(self.settings.get("seed", 0), user, name, target) < min(1, cap / rows[user], cap / columns[target]):
                users_of[target].add(user)
            else:
                self.sampled_out += 1
        return users_of

    def rank(self, ranking):
        if ranking["type"] == "userDefined":
            return {item: held[ranking["name"]] for item, held in self.properties.items() if ranking["name"] in held}
        times = [time for *_, time in self.events]
        end = millis(ranking["offsetDate"]) if "offsetDate" in ranking else max(times) + 1
        start = end - ranking["duration"] * 1000 if "duration" in ranking else min(times)
        counted = {event for name in ranking.get("indicatorNames", [self.primary]) for event in self.names[name]}
        parts = {"popular": 1, "trending": 2, "hot": 3}[ranking["type"]]
        counts = defaultdict(lambda: [0] * parts)
        for _, event, target, time in self.events:
            if event in counted and start <= time < end:
                counts[target][int(Fraction(time - start, end - start) * parts)] += 1
        formulas = {1: lambda only: only, 2: lambda old, new: new - old, 3: lambda a, b, c: (c - b) - (b - a)}
        return {item: formulas[parts](*count) for item, count in counts.items()}

    def field(self, item, name):
        if name == "id":
            return {item}
        if name in self.links:
            return set(self.links[name][item])
        value = self.properties.get(item, {}).get(name, [])
        return set(value) if isinstance(value, list) else {str(value)}

    def weights(self, name):
        fields = [field for item in self.items if (field := self.field(item, name))]
        mean = sum(map(len, fields)) / max(len(fields), 1)
        return {
            value: math.log(1 + (len(fields) - df + 0.5) / (df + 0.5)) * 2.2 / (1 + 1.2 * (0.25 + 0.75 / mean))
            for value, df in Counter(value for field in fields for value in field).items()
        }

    def history(self, user, name):
        own = [(-time, target) for who, event, target, time in self.events if who == user and event in self.names[name]]
        return [target for _, target in sorted(own)]

    def subjects(self, query):
        def links_of(item):
            return {(name, target) for name, links in self.links.items() for target in links.get(item, ())}

        recent = {
            (each["name"], target)
            for each in self.indicators
            if each["name"] in query.get("indicatorNames", self.names)
            for target in self.history(query.get("user"), each["name"])[: each.get("maxIndicatorsPerQuery", 100)]
        }
        members = set(query.get("itemSet", []))
        known = {target for _, event, target, _ in self.events if event in self.names[self.primary]}
        of_set = links_of(*members) if len(members) == 1 else {(self.primary, each) for each in members & known}
        terms = {"userBias": recent, "itemBias": links_of(query.get("item")), "itemSetBias": of_set}
        return [(terms[bias], query.get(bias, self.settings.get(bias, 1))) for bias in terms if terms[bias]]

    def passes_dates(self, item, query):
        def date(name):
            text = self.properties.get(item, {}).get(name)
            return millis(text) if text else math.nan  # so that every comparison fails

        passes = True
        if name := self.settings.get("availableDateName"):
            passes &= date(name) <= millis(query["currentDate"])
        if name := self.settings.get("expireDateName"):
            passes &= date(name) > millis(query["currentDate"])
        wanted = query.get("dateRange", {})
        if wanted.get("after"):
            passes &= millis(wanted["after"]) < date(wanted["name"])
        if wanted.get("before"):
            passes &= date(wanted["name"]) < millis(wanted["before"])
        return passes

    def recommend(self, query):
        own = [rule for rule in query.get("rules", []) if rule["values"]]
        rules = own + [rule for rule in self.settings.get("rules", []) if rule["name"] not in {r["name"] for r in own}]
        subjects = self.subjects(query)
        banned = set(query.get("blacklistItems", []))
        for name in self.settings.get("blacklistIndicators", [self.primary]):
            banned |= set(self.history(query.get("user"), name))
        if not query.get("returnSelf", self.settings.get("returnSelf", False)):
            banned |= {query.get("item"), *query.get("itemSet", [])}
        weights = {name: self.weights(name) for name in [*self.links, *(rule["name"] for rule in rules)]}

        scores = {}
        for item in self.items - banned:
            score, factor, eligible = 0, 1, self.passes_dates(item, query)
            for terms, bias in subjects:
                matched = [weights[name][value] for name, value in terms if value in self.links[name][item]]
                eligible &= bias >= 0 or bool(matched)
                score += sum(single(max(bias, 0) * single(weight)) for weight in matched)
            score = single(score)
            for rule in rules:
                held, bias = self.field(item, rule["name"]) & set(rule["values"]), rule["bias"]
                eligible &= bias > 0 or bool(held) == (bias < 0)
                factor *= bias if held and 0 < bias < 1 else 1
                for value in held if bias > 1 else ():
                    weight = weights[rule["name"]][value]
                    score += single(bias * (single(weight) if rule["name"] in self.links else weight))
            if eligible and (score > 0 or self.settings.get("recsModel") != "collabFiltering"):
                scores[item] = single(score * factor)

        order = sorted(scores, key=lambda item: (-scores[item], [-r.get(item, -math.inf) for r in self.ranks], item))
        start = query.get("from", 0)
        return [(item, scores[item]) for item in order[start : start + query.get("num", 20)]]
