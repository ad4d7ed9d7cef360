"""The script of each code point, numbered as ICU's `UScriptCode` is. RE2 knows which characters each script has."""

from __future__ import annotations

import functools
import sys

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.op import Array
from tensorbrook.core.tensor import NDArray
from tensorbrook.ops.strings.elements import per_element
from tensorbrook.ops.strings.patterns import character_ranges

_UNKNOWN, _INVALID = 103, -1
_PLANE = 0x10000

# As in a C enum, a name without a number follows the one before it.
_SCRIPTS = """
Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret Devanagari Ethiopic Georgian Gothic
Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin Malayalam Mongolian Myanmar Ogham
Old_Italic Oriya Runic Sinhala Syriac Tamil Telugu Thaana Thai Tibetan Canadian_Aboriginal Yi Tagalog Hanunoo Buhid
Tagbanwa Braille Cypriot Limbu Linear_B Osmanya Shavian Tai_Le Ugaritic Buginese=55 Glagolitic Kharoshthi Syloti_Nagri
New_Tai_Lue Tifinagh Old_Persian Balinese Batak Brahmi=65 Cham Egyptian_Hieroglyphs=71 Pahawh_Hmong=75 Old_Hungarian
Javanese=78 Kayah_Li Lepcha=82 Linear_A Mandaic Meroitic_Hieroglyphs=86 Nko Old_Turkic Old_Permic Phags_Pa Phoenician
Miao Vai=99 Cuneiform=101 Carian=104 Tai_Tham=106 Lycian Lydian Ol_Chiki Rejang Saurashtra SignWriting Sundanese
Meetei_Mayek=115 Imperial_Aramaic Avestan Chakma Kaithi=120 Manichaean Inscriptional_Pahlavi Psalter_Pahlavi
Inscriptional_Parthian=125 Samaritan Tai_Viet Bamum=130 Lisu Old_South_Arabian=133 Bassa_Vah Duployan Elbasan Grantha
Mende_Kikakui=140 Meroitic_Cursive Old_North_Arabian Nabataean Palmyrene Khudawadi Warang_Citi Mro=149 Nushu Sharada
Sora_Sompeng Takri Tangut Anatolian_Hieroglyphs=156 Khojki Tirhuta Caucasian_Albanian Mahajani Ahom Hatran Modi
Multani Pau_Cin_Hau Siddham Adlam Bhaiksuki Marchen Newa Osage Masaram_Gondi=175 Soyombo Zanabazar_Square Dogra
Gunjala_Gondi Makasar Medefaidrin Hanifi_Rohingya Sogdian Old_Sogdian Elymaic Nyiakeng_Puachue_Hmong Nandinagari
Wancho Chorasmian Dives_Akuru Khitan_Small_Script Yezidi Cypro_Minoan Old_Uyghur Tangsa Toto Vithkuqi Kawi Nag_Mundari
"""


@functools.cache
def _table(plane: int) -> NDArray:
    codes = range(plane * _PLANE, (plane + 1) * _PLANE)
    table, number = np.full(_PLANE, _UNKNOWN, np.uint8), -1
    for name, _, given in (entry.partition("=") for entry in _SCRIPTS.split()):
        number = int(given or number + 1)
        for first, last in character_ranges(rf"\p{{{name}}}", codes):
            table[first - codes.start : last - codes.start + 1] = number
    return table


@per_element("UnicodeScript", dtypes.int32, accepts=frozenset({dtypes.int32}))
def unicode_script(input: Array) -> Array:
    """The number of each code point's script, or -1 for what is no code point."""
    scripts, planes = np.full(input.shape, _INVALID, np.int32), input // _PLANE
    for plane in range(min(input.max(initial=0), sys.maxunicode) // _PLANE + 1):
        if (is_inside := planes == plane).any():
            scripts[is_inside] = _table(plane)[input[is_inside] % _PLANE]
    return scripts
