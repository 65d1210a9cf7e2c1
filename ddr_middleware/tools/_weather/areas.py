"""The codes and other names by which people write countries, states and provinces."""

# ISO 3166-1: each three-letter code with its two-letter code.
_ISO_CODES = """
ABW:AW AFG:AF AGO:AO AIA:AI ALA:AX ALB:AL AND:AD ARE:AE ARG:AR ARM:AM ASM:AS ATA:AQ ATF:TF ATG:AG
AUS:AU AUT:AT AZE:AZ BDI:BI BEL:BE BEN:BJ BES:BQ BFA:BF BGD:BD BGR:BG BHR:BH BHS:BS BIH:BA BLM:BL
BLR:BY BLZ:BZ BMU:BM BOL:BO BRA:BR BRB:BB BRN:BN BTN:BT BVT:BV BWA:BW CAF:CF CAN:CA CCK:CC CHE:CH
CHL:CL CHN:CN CIV:CI CMR:CM COD:CD COG:CG COK:CK COL:CO COM:KM CPV:CV CRI:CR CUB:CU CUW:CW CXR:CX
CYM:KY CYP:CY CZE:CZ DEU:DE DJI:DJ DMA:DM DNK:DK DOM:DO DZA:DZ ECU:EC EGY:EG ERI:ER ESH:EH ESP:ES
EST:EE ETH:ET FIN:FI FJI:FJ FLK:FK FRA:FR FRO:FO FSM:FM GAB:GA GBR:GB GEO:GE GGY:GG GHA:GH GIB:GI
GIN:GN GLP:GP GMB:GM GNB:GW GNQ:GQ GRC:GR GRD:GD GRL:GL GTM:GT GUF:GF GUM:GU GUY:GY HKG:HK HMD:HM
HND:HN HRV:HR HTI:HT HUN:HU IDN:ID IMN:IM IND:IN IOT:IO IRL:IE IRN:IR IRQ:IQ ISL:IS ISR:IL ITA:IT
JAM:JM JEY:JE JOR:JO JPN:JP KAZ:KZ KEN:KE KGZ:KG KHM:KH KIR:KI KNA:KN KOR:KR KWT:KW LAO:LA LBN:LB
LBR:LR LBY:LY LCA:LC LIE:LI LKA:LK LSO:LS LTU:LT LUX:LU LVA:LV MAC:MO MAF:MF MAR:MA MCO:MC MDA:MD
MDG:MG MDV:MV MEX:MX MHL:MH MKD:MK MLI:ML MLT:MT MMR:MM MNE:ME MNG:MN MNP:MP MOZ:MZ MRT:MR MSR:MS
MTQ:MQ MUS:MU MWI:MW MYS:MY MYT:YT NAM:NA NCL:NC NER:NE NFK:NF NGA:NG NIC:NI NIU:NU NLD:NL NOR:NO
NPL:NP NRU:NR NZL:NZ OMN:OM PAK:PK PAN:PA PCN:PN PER:PE PHL:PH PLW:PW PNG:PG POL:PL PRI:PR PRK:KP
PRT:PT PRY:PY PSE:PS PYF:PF QAT:QA REU:RE ROU:RO RUS:RU RWA:RW SAU:SA SDN:SD SEN:SN SGP:SG SGS:GS
SHN:SH SJM:SJ SLB:SB SLE:SL SLV:SV SMR:SM SOM:SO SPM:PM SRB:RS SSD:SS STP:ST SUR:SR SVK:SK SVN:SI
SWE:SE SWZ:SZ SXM:SX SYC:SC SYR:SY TCA:TC TCD:TD TGO:TG THA:TH TJK:TJ TKL:TK TKM:TM TLS:TL TON:TO
TTO:TT TUN:TN TUR:TR TUV:TV TWN:TW TZA:TZ UGA:UG UKR:UA UMI:UM URY:UY USA:US UZB:UZ VAT:VA VCT:VC
VEN:VE VGB:VG VIR:VI VNM:VN VUT:VU WLF:WF WSM:WS YEM:YE ZAF:ZA ZMB:ZM ZWE:ZW
"""

# Folded spellings, with the two-letter code that each stands for.
COUNTRY_CODES = {pair[:3].lower(): pair[4:] for pair in _ISO_CODES.split()} | {
    "america": "US",
    "britain": "GB",
    "china": "CN",
    "czech republic": "CZ",
    "czechia": "CZ",
    "drc": "CD",
    "great britain": "GB",
    "guam": "GU",
    "holland": "NL",
    "hong kong": "HK",
    "korea": "KR",
    "macao": "MO",
    "macau": "MO",
    "netherlands": "NL",
    "puerto rico": "PR",
    "republic of ireland": "IE",
    "republic of korea": "KR",
    "russian federation": "RU",
    "turkey": "TR",
    "turkiye": "TR",
    "uae": "AE",
    "uk": "GB",
    "united states": "US",
    "united states of america": "US",
}

# Territories with a code of their own, and the country that people write after them.
PART_OF = {"GU": "US", "HK": "CN", "MO": "CN", "PR": "US", "VI": "US"}

_REGIONS = {
    "US": """
        AL alabama, AK alaska, AZ arizona, AR arkansas, CA california, CO colorado, CT connecticut,
        DE delaware, DC district of columbia, FL florida, GA georgia, HI hawaii, ID idaho,
        IL illinois, IN indiana, IA iowa, KS kansas, KY kentucky, LA louisiana, ME maine,
        MD maryland, MA massachusetts, MI michigan, MN minnesota, MS mississippi, MO missouri,
        MT montana, NE nebraska, NV nevada, NH new hampshire, NJ new jersey, NM new mexico,
        NY new york, NC north carolina, ND north dakota, OH ohio, OK oklahoma, OR oregon,
        PA pennsylvania, RI rhode island, SC south carolina, SD south dakota, TN tennessee,
        TX texas, UT utah, VT vermont, VA virginia, WA washington, WV west virginia, WI wisconsin,
        WY wyoming""",
    "CA": """
        AB alberta, BC british columbia, MB manitoba, NB new brunswick,
        NL newfoundland and labrador, NT northwest territories, NS nova scotia, NU nunavut,
        ON ontario, PE prince edward island, QC quebec, SK saskatchewan, YT yukon""",
    "AU": """
        ACT australian capital territory, NSW new south wales, NT northern territory,
        QLD queensland, SA south australia, TAS tasmania, VIC victoria, WA western australia""",
}

# Folded abbreviations, by country code and folded name.
ABBREVIATIONS = {
    (country, name): abbreviation
    for country, regions in _REGIONS.items()
    for abbreviation, name in (region.lower().split(maxsplit=1) for region in regions.split(","))
}

# Regions that people ask about as a whole, by country code and folded name.
REGIONS = {*ABBREVIATIONS, ("GB", "england"), ("GB", "scotland"), ("GB", "wales")}
