"""What a made-up grocer sells: each category's department, usual price, usual margin and products."""

from typing import NamedTuple


class Category(NamedTuple):
    department: str
    price: float
    margin: float
    products: str


CATEGORIES = {
    "Fruit": Category("Fresh", 2.2, 0.34, "apples, bananas, blueberries, clementines, grapes, mango, pears, plums"),
    "Vegetables": Category("Fresh", 1.5, 0.38, "broccoli, carrots, leeks, mushrooms, peppers, spinach, tomatoes"),
    "Bread": Category("Fresh", 2.4, 0.48, "bagels, baguette, brioche, crumpets, pitta, rye loaf, sourdough loaf"),
    "Meat": Category("Fresh", 6.5, 0.24, "bacon, beef mince, chicken thighs, lamb chops, sausages, sirloin steak"),
    "Fish": Category("Fresh", 6.0, 0.27, "cod fillets, king prawns, mackerel, mussels, salmon fillets, sea bass"),
    "Dairy": Category("Chilled", 1.9, 0.18, "butter, double cream, Greek yoghurt, kefir, oat drink, whole milk"),
    "Cheese": Category("Chilled", 3.6, 0.33, "brie, cheddar, feta, goat's cheese, halloumi, mozzarella, parmesan"),
    "Ready meals": Category("Chilled", 4.3, 0.41, "fish pie, lasagne, lentil dal, pizza, quiche, ramen, risotto"),
    "Pasta and rice": Category("Pantry", 1.6, 0.29, "basmati rice, couscous, egg noodles, gnocchi, penne, spaghetti"),
    "Oils and sauces": Category("Pantry", 3.2, 0.36, "balsamic vinegar, harissa, mustard, olive oil, passata, pesto"),
    "Breakfast": Category("Pantry", 2.9, 0.35, "granola, honey, marmalade, muesli, peanut butter, porridge oats"),
    "Snacks": Category("Pantry", 1.8, 0.44, "almonds, crisps, dark chocolate, flapjacks, popcorn, shortbread"),
    "Coffee and tea": Category("Drinks", 4.4, 0.42, "chai, cocoa, Earl Grey, espresso beans, filter coffee, green tea"),
    "Soft drinks": Category("Drinks", 1.7, 0.31, "apple juice, cola, ginger beer, lemonade, orange juice, tonic water"),
    "Wine and beer": Category("Drinks", 8.5, 0.22, "cider, lager, Malbec, pale ale, Pinot Grigio, prosecco, Rioja"),
    "Household": Category("Home", 3.8, 0.26, "bin bags, foil, hand soap, kitchen roll, laundry liquid, sponges"),
}

RANGES = {"Everyday": (0.7, -0.06), "Classic": (1.0, 0.0), "Select": (1.55, 0.07)}
"""Each own-label range's price, as a multiple of the usual one, and what it adds to the margin."""
